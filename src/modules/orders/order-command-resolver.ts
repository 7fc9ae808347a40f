import { Arg, Ctx, Int, Mutation, Resolver } from 'type-graphql';
import { AwaitsReplication } from '../../api/awaits-replication.js';
import type { Context } from '../../api/context.js';
import { checked, idempotencyKey, whole } from '../../api/input.js';
import type { Refusal } from '../../api/refusal.js';
import { Allow } from '../../api/roles.js';
import { Address, addressRule } from './address.js';
import type { OrderCommandQueue } from './order-command-queue.js';
import { cancel, extendHold, fulfil, MAX_EXTENSION_SECONDS, setAddress } from './order-commands.js';
import { OrderId } from './order-id.js';
import { type Actor, type Order, OrderResult } from './order-types.js';

const actorOf = (context: Context): Actor => (context.isAdmin ? 'ADMIN' : 'BUYER');

@Resolver()
export class OrderCommandResolver {
  constructor(private readonly orderCommands: OrderCommandQueue) {}

  @Allow('buyer', 'ORDERS')
  @AwaitsReplication()
  @Mutation(() => OrderResult, {
    description:
      'Buyer: their own held order. Its units go back on sale. Admin: any held order, or an expired one, which then cannot be paid late.',
  })
  cancelOrder(@OrderId() orderId: string, @Ctx() context: Context): Promise<Order | Refusal> {
    return this.orderCommands.run(context, orderId, cancel(actorOf(context)));
  }

  @Allow('PAYMENTS')
  @Mutation(() => OrderResult, {
    description:
      'Admin. Keeps an order held while a card check runs. All extensions of one order add up to 30 minutes at most, so read the new payBy.',
  })
  extendHold(
    @OrderId() orderId: string,
    @Arg('seconds', () => Int, { description: 'From now, 1 to 1,800. It never makes payBy earlier.' })
    seconds: number,
    @Arg('idempotencyKey', () => String, { description: 'Scoped to the order. A repeat returns the order.' })
    key: string,
    @Ctx() context: Context,
  ): Promise<Order | Refusal> {
    checked('seconds', whole(1, MAX_EXTENSION_SECONDS), seconds);
    const command = extendHold(seconds, checked('idempotencyKey', idempotencyKey, key));
    return this.orderCommands.run(context, orderId, command);
  }

  @Allow('buyer', 'ORDERS')
  @Mutation(() => OrderResult, {
    description: 'Buyer: their own order. Admin: any. It must be held or paid, and not yet fulfilled.',
  })
  setOrderAddress(
    @OrderId() orderId: string,
    @Arg('address', () => Address, { description: 'The whole new address.' }) address: Address,
    @Ctx() context: Context,
  ): Promise<Order | Refusal> {
    const command = setAddress(actorOf(context), checked('address', addressRule, address));
    return this.orderCommands.run(context, orderId, command);
  }

  @Allow('ORDERS')
  @Mutation(() => OrderResult, {
    description: 'Admin. Marks a paid order as sent. The address in the reply is final.',
  })
  fulfillOrder(@OrderId() orderId: string, @Ctx() context: Context): Promise<Order | Refusal> {
    return this.orderCommands.run(context, orderId, fulfil);
  }
}
