import { Arg, Ctx, Mutation, Query, Resolver } from 'type-graphql';
import { z } from 'zod';
import { AwaitsReplication } from '../../api/awaits-replication.js';
import { BuyerId } from '../../api/buyer-id.js';
import type { Context } from '../../api/context.js';
import * as rules from '../../api/input.js';
import { After, First, MAX_PAGE, type Page, PageRequest } from '../../api/paging.js';
import type { Refusal } from '../../api/refusal.js';
import { Allow } from '../../api/roles.js';
import type { Stores } from '../../infra/stores.js';
import type { WalletId } from './balances.js';
import { type LedgerEntry, LedgerPage, Wallet, WalletChangeInput, WalletResult } from './wallet-types.js';
import type { Wallets } from './wallets.js';

const debitRule = z.object({
  buyerId: rules.buyerId,
  currency: rules.currency,
  amount: z.number().min(1, 'must be more than 0'),
  idempotencyKey: rules.idempotencyKey,
});
const changeRules = {
  credit: z.compile(debitRule.extend({ buyerId: rules.newBuyerId })),
  debit: z.compile(debitRule),
};

const walletId = (buyerId: string, currency: string): WalletId => ({
  buyerId: rules.checked('buyerId', rules.buyerId, buyerId),
  currency: rules.checked('currency', rules.currency, currency),
});

const Currency = (): ReturnType<typeof Arg> =>
  Arg('currency', () => String, { description: 'ISO 4217, in any case.' });
const Change = (): ReturnType<typeof Arg> =>
  Arg('input', () => WalletChangeInput, { description: 'Which wallet, and how much.' });

@Resolver()
export class WalletResolver {
  constructor(
    private readonly stores: Stores,
    private readonly wallets: Wallets,
  ) {}

  @Allow('buyer')
  @Query(() => Wallet, { description: 'Buyer. Their wallet in one currency.' })
  myWallet(@Currency() currency: string, @Ctx() { buyerId }: Context): Promise<Wallet> {
    return this.wallet(buyerId, currency);
  }

  @Allow('WALLETS')
  @Query(() => Wallet, { description: "Admin. Any buyer's wallet." })
  wallet(@BuyerId() buyerId: string, @Currency() currency: string): Promise<Wallet> {
    return this.wallets.read(walletId(buyerId, currency));
  }

  @Allow('buyer')
  @Query(() => LedgerPage, { description: 'Buyer. The changes to their wallet.' })
  async myLedger(
    @Ctx() { buyerId }: Context,
    @Currency() currency: string,
    @First(20, MAX_PAGE) first: number,
    @After() after?: string,
  ): Promise<Page<LedgerEntry>> {
    const { nodes, nextCursor } = await this.ledger(buyerId, currency, first, after);
    return { nodes: nodes.map((entry) => ({ ...entry, idempotencyKey: null })), nextCursor };
  }

  @Allow('WALLETS')
  @Query(() => LedgerPage, { description: "Admin. The changes to any buyer's wallet." })
  async ledger(
    @BuyerId() buyerId: string,
    @Currency() currency: string,
    @First(100, MAX_PAGE) first: number,
    @After() after?: string,
  ): Promise<Page<LedgerEntry>> {
    const db = this.stores.accountDb;
    const request = new PageRequest(first, after, MAX_PAGE);
    const wallet = await db.wallet.findUnique({ where: { buyerId_currency: walletId(buyerId, currency) } });
    const rows = wallet ? await db.ledgerEntry.findMany(request.query({ walletId: wallet.id })) : [];
    return request.page(rows, (row) => ({
      ...row,
      number: Number(row.seq),
      amount: Math.abs(Number(row.amount)),
      balanceAfter: Number(row.balanceAfter),
    }));
  }

  @Allow('WALLETS')
  @AwaitsReplication()
  @Mutation(() => WalletResult, {
    description: 'Admin. Puts money in. A repeat returns the current balance.',
  })
  creditWallet(@Change() input: WalletChangeInput): Promise<Wallet | Refusal> {
    return this.wallets.credit(rules.checked('input', changeRules.credit, input));
  }

  @Allow('WALLETS')
  @AwaitsReplication()
  @Mutation(() => WalletResult, {
    description: 'Admin. Takes money out, all or none. A repeat returns the current balance.',
  })
  debitWallet(@Change() input: WalletChangeInput): Promise<Wallet | Refusal> {
    return this.wallets.debit(rules.checked('input', changeRules.debit, input));
  }
}
