import { badInput } from '../api/errors.js';
import { Refusal } from '../api/refusal.js';
import { CLAIM_MS } from '../gate/gate.js';
import { Batcher, ROW_LIMITS } from '../platform/batcher.js';
import { Unavailable } from '../platform/errors.js';
import { metrics } from '../platform/metrics.js';
import type { Stores } from '../platform/stores.js';
import { transact } from '../platform/transact.js';
import {
  type Balance,
  type Posting,
  readBalances,
  WalletBook,
  type WalletId,
  walletKey,
} from './wallet-book.js';
import type { WalletGate } from './wallet-gate.js';
import { readEarlierAmounts } from './wallet-keys.js';
import { Wallet, type WalletChangeInput } from './wallet-types.js';

interface Change extends Posting {
  idempotencyKey: string;
  deadlineMs: number;
}

const toWallet = ({ buyerId, currency }: WalletId, balance: number): Wallet =>
  Object.assign(new Wallet(), { buyerId, currency, balance });

/** The shop's own credits and debits. One transaction serves a whole batch, whether of one wallet or of many. */
export class Wallets {
  private readonly reads = new Batcher<WalletId, Balance>({
    ...ROW_LIMITS,
    run: (ids) => readBalances(this.stores.db, ids),
  });
  private readonly repeats = new Batcher<Change, number | null>({
    ...ROW_LIMITS,
    run: (changes) => readEarlierAmounts(this.stores.db, changes),
  });
  private readonly commits = new Batcher<Change, Wallet | Refusal>({
    ...ROW_LIMITS,
    run: (changes) => this.commit(changes),
  });

  constructor(
    private readonly stores: Stores,
    private readonly gate: WalletGate,
  ) {}

  async read(id: WalletId): Promise<Wallet> {
    return toWallet(id, (await this.reads.add(id)).balance);
  }

  credit(input: WalletChangeInput): Promise<Wallet | Refusal> {
    return this.commits.add(this.changeOf(input, 'CREDIT'));
  }

  async debit(input: WalletChangeInput): Promise<Wallet | Refusal> {
    const change = this.changeOf(input, 'DEBIT');
    const result = await this.gate.ifAffordable(input, () => this.commits.add(change));
    if (result) return result;
    // The money may be missing because this very debit has succeeded before.
    const earlierAmount = await this.repeats.add(change);
    if (earlierAmount === null) return new Refusal('INSUFFICIENT_BALANCE');
    return earlierAmount === change.amount ? this.read(input) : new Refusal('KEY_REUSED');
  }

  private changeOf(
    { buyerId, currency, amount, idempotencyKey }: WalletChangeInput,
    kind: 'CREDIT' | 'DEBIT',
  ): Change {
    const deadlineMs = this.stores.clock.nowMs() + CLAIM_MS;
    return {
      buyerId,
      currency,
      idempotencyKey,
      kind,
      amount: kind === 'DEBIT' ? -amount : amount,
      deadlineMs,
    };
  }

  private async commit(changes: Change[]): Promise<(Wallet | Refusal | Error)[]> {
    const { db, clock } = this.stores;
    metrics.batchSizes.observe({ kind: 'wallet_changes' }, changes.length);
    const { results, balances } = await transact(db, async (tx) => {
      const book = await WalletBook.lock(tx, changes);
      const earlierAmounts = await readEarlierAmounts(tx, changes);
      const postedNow = new Map<string, number>();
      const results = changes.map((change, index) => {
        const key = `${walletKey(change)}\0${change.idempotencyKey}`;
        const earlierAmount = earlierAmounts[index] ?? postedNow.get(key);
        if (earlierAmount !== undefined && earlierAmount !== change.amount) return new Refusal('KEY_REUSED');
        if (earlierAmount === undefined) {
          if (clock.nowMs() >= change.deadlineMs)
            return new Unavailable('The change waited past its deadline.');
          if (!book.post(change)) {
            return change.amount < 0
              ? new Refusal('INSUFFICIENT_BALANCE')
              : badInput('input.amount', 'would take the balance above 2^53 - 1');
          }
          postedNow.set(key, change.amount);
        }
        return toWallet(change, book.balanceOf(change));
      });
      return { results, balances: await book.save(tx) };
    });
    this.gate.learn(balances);
    return results;
  }
}
