import { Arg, Ctx, ID, Mutation, Query, Resolver } from 'type-graphql';
import { z } from 'zod';
import { AwaitsReplication } from '../../api/awaits-replication.js';
import type { Context } from '../../api/context.js';
import { notFound } from '../../api/errors.js';
import * as rules from '../../api/input.js';
import { After, First, MAX_PAGE, type Page, PageRequest } from '../../api/paging.js';
import type { Refusal } from '../../api/refusal.js';
import { Allow, Rules } from '../../api/roles.js';
import type { Db } from '../../infra/postgres/database.js';
import { LineInput, linesRule } from '../inventory/index.js';
import {
  type Order,
  type OrderCommandQueue,
  OrderId,
  OrderResult,
  PaymentOutcome,
  readOrders,
} from '../orders/index.js';
import type { WalletGate } from '../wallet/index.js';
import { Payment, PaymentInput, PaymentPage, paymentOf } from './payment-types.js';
import { confirm, settle } from './provider-payments.js';
import { refund } from './refunds.js';
import { payFromWallet } from './wallet-payments.js';

const paymentRule = z.object({ reference: rules.idempotencyKey, currency: rules.currency });

@Resolver()
export class PaymentResolver {
  constructor(
    private readonly db: Db,
    private readonly orderCommands: OrderCommandQueue,
    private readonly walletGate: WalletGate,
  ) {}

  @Rules({ roles: ['buyer'], buys: true, pays: true })
  @AwaitsReplication()
  @Mutation(() => OrderResult, {
    description: 'Buyer. Pays a held order from the wallet. A repeat returns the order.',
  })
  payOrder(@OrderId() orderId: string, @Ctx() context: Context): Promise<Order | Refusal> {
    return payFromWallet(this.orderCommands, this.walletGate, context, orderId);
  }

  @Allow('PAYMENTS')
  @AwaitsReplication()
  @Mutation(() => Payment, {
    description: "Admin. Records a payment that the shop's own provider took. Safe to repeat.",
  })
  async confirmPayment(
    @Arg('input', () => PaymentInput, { description: 'The payment.' }) input: PaymentInput,
    @Ctx() context: Context,
  ): Promise<Payment> {
    const payment = { ...input, ...rules.checked('input', paymentRule, input) };
    const loaded = await this.orderCommands.loadOrder(context, input.orderId, 'input.orderId');
    return this.orderCommands.submit(loaded, confirm(payment));
  }

  @Allow('PAYMENTS')
  @Mutation(() => Payment, {
    description: 'Admin. Records that the shop has given back a payment that was OWED_BACK.',
  })
  async settlePayment(
    @Arg('paymentId', () => ID, { description: "Flashgate's id for the payment." }) paymentId: string,
    @Ctx() context: Context,
  ): Promise<Payment> {
    const payment = rules.isId(paymentId) && (await this.db.payment.findUnique({ where: { id: paymentId } }));
    if (!payment) throw notFound('paymentId', 'payment');
    return this.orderCommands.run(context, payment.orderId, settle(paymentId));
  }

  @Allow('PAYMENTS')
  @Mutation(() => OrderResult, {
    description:
      "Admin. Refunds a wallet payment to the wallet. Otherwise it only records the shop's refund.",
  })
  refundOrder(
    @Ctx() context: Context,
    @OrderId() orderId: string,
    @Arg('restock', () => Boolean, { description: 'Whether the units go back on sale.' }) restock: boolean,
    @Arg('idempotencyKey', () => String, { description: 'Scoped to the order. A repeat returns the order.' })
    idempotencyKey: string,
    @Arg('lines', () => [LineInput], {
      nullable: true,
      description: 'The units to refund. Leave out for all that are left.',
    })
    lines?: LineInput[] | null,
  ): Promise<Order | Refusal> {
    const command = refund({
      restock,
      idempotencyKey: rules.checked('idempotencyKey', rules.idempotencyKey, idempotencyKey),
      lines: rules.checked('lines', linesRule.nullish(), lines),
    });
    return this.orderCommands.run(context, orderId, command);
  }

  @Allow('PAYMENTS')
  @Query(() => PaymentPage, {
    description:
      "Admin. The provider's payments. `outcome: OWED_BACK, settled: false` is what the shop still owes.",
  })
  async payments(
    @Arg('outcome', () => PaymentOutcome, { nullable: true, description: 'Only those with this outcome.' })
    outcome: keyof typeof PaymentOutcome | null | undefined,
    @Arg('settled', () => Boolean, {
      nullable: true,
      description: 'Only those OWED_BACK that have, or have not, been given back.',
    })
    settled: boolean | null | undefined,
    @First(100, MAX_PAGE) first: number,
    @After() after?: string,
  ): Promise<Page<Payment>> {
    const request = new PageRequest(first, after, MAX_PAGE);
    const where = {
      ...(outcome != null && { outcome }),
      ...(settled != null && {
        AND: { outcome: 'OWED_BACK' as const },
        settledAt: settled ? { not: null } : null,
      }),
    };
    const rows = await this.db.payment.findMany({
      ...request.query(where),
      select: { id: true, seq: true, orderId: true },
    });
    const { nodes, nextCursor } = request.page(rows, (row) => row);
    const orderIds = nodes.map((row) => row.orderId);
    const orders = await readOrders(this.db, orderIds);
    return { nodes: nodes.map((row, index) => paymentOf(orders[index] as Order, row.id)), nextCursor };
  }
}
