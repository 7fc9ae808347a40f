import { badInput } from '../../api/errors.js';
import { outcomeOfFailure, Refusal } from '../../api/refusal.js';
import { Batcher, ROW_LIMITS } from '../../infra/batcher.js';
import { Unavailable } from '../../infra/errors.js';
import { CLAIM_MS } from '../../infra/redis/gate.js';
import type { Stores } from '../../infra/stores.js';
import { metrics } from '../../infra/telemetry/metrics.js';
import { type Balance, isBalance, readBalances, type WalletId, walletKey } from './balances.js';
import { type Change, changeWallets, openWallets } from './change-wallets.js';
import type { WalletGate } from './wallet-gate.js';
import { readEarlierAmounts } from './wallet-keys.js';
import { Wallet, type WalletChangeInput } from './wallet-types.js';

/** For a change that was not posted: `outOfRange` if the balance cannot take it, or `wait` if something else blocked it. */
type Outcome = Wallet | Refusal | 'outOfRange' | 'wait';

const toWallet = ({ buyerId, currency }: WalletId, balance: number): Wallet =>
  Object.assign(new Wallet(), { buyerId, currency, balance });

/** The shop's own credits and debits. One statement serves a whole batch, whether of one wallet or of many. */
export class Wallets {
  private readonly reads = new Batcher<WalletId, Balance>({
    ...ROW_LIMITS,
    run: (ids) => readBalances(this.stores.db, ids),
  });
  private readonly repeats = new Batcher<Change, number | null>({
    ...ROW_LIMITS,
    run: (changes) =>
      this.stores.durability.replicated(
        () => readEarlierAmounts(this.stores.db, changes),
        (amounts) => amounts.some((amount) => amount !== null),
      ),
  });
  private readonly commits = new Batcher<Change, Outcome>({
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
    return this.commitWithRetries(input, input.amount);
  }

  debit(input: WalletChangeInput): Promise<Wallet | Refusal> {
    return this.commitWithRetries(input, -input.amount);
  }

  private async commitWithRetries(input: WalletChangeInput, amount: number): Promise<Wallet | Refusal> {
    const { clock } = this.stores;
    const { buyerId, currency, idempotencyKey } = input;
    const change = { buyerId, currency, idempotencyKey, amount, deadlineMs: clock.nowMs() + CLAIM_MS };
    const commit = (): Promise<Outcome> => this.commits.add(change);
    while (clock.nowMs() < change.deadlineMs) {
      const outcome = (await (amount < 0 ? this.gate.ifAffordable(input, commit) : commit())) ?? 'outOfRange';
      if (typeof outcome !== 'string') return outcome;
      // The change may have failed because it is a retry of one that has already succeeded.
      const earlierAmount = await this.repeats.add(change);
      if (earlierAmount !== null)
        return earlierAmount === amount ? this.read(input) : new Refusal('KEY_REUSED');
      if (outcome === 'wait') continue;
      if (amount < 0) return new Refusal('INSUFFICIENT_BALANCE');
      throw badInput('input.amount', 'would take the balance above 2^53 - 1');
    }
    throw new Unavailable('The change waited past its deadline.');
  }

  private async commit(changes: Change[]): Promise<(Outcome | Error)[]> {
    const { db, clock } = this.stores;
    metrics.batchSizes.observe({ kind: 'wallet_changes' }, changes.length);
    const credits = changes.filter(({ amount }) => amount > 0);
    await openWallets(db, credits);
    try {
      const { balancesAfter, balances } = await changeWallets(db, changes);
      this.gate.learn([...balances.values()]);
      return changes.map((change, index) => {
        const balanceAfter = balancesAfter[index];
        if (balanceAfter !== undefined) return toWallet(change, balanceAfter);
        const balance = balances.get(walletKey(change))?.balance ?? 0;
        return isBalance(balance + change.amount) ? 'wait' : 'outOfRange';
      });
    } catch (error) {
      return changes.map(({ deadlineMs }) => outcomeOfFailure(error, deadlineMs - clock.nowMs()));
    }
  }
}
