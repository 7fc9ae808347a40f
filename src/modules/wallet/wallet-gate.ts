import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { Batcher, ROW_LIMITS } from '../../infra/batcher.js';
import { upTo } from '../../infra/cache-size.js';
import { groupBy } from '../../infra/groups.js';
import type { Db } from '../../infra/postgres/database.js';
import type { Gate, GateRequest, Snapshot } from '../../infra/redis/gate.js';
import { pseudonymOf } from '../../infra/redis/pseudonym.js';
import { type Balance, readBalances, type WalletId, walletKey } from './balances.js';

export const WALLET_GATE_PREFIX = 'wallet:';

export const walletGateId = ({ buyerId, currency }: WalletId): string =>
  `${WALLET_GATE_PREFIX}${currency}:${pseudonymOf(buyerId)}`;

/** The snapshot of a wallet that this process has not read yet. Any real snapshot replaces it. */
const UNSEEN: Snapshot = { version: -1, free: { balance: 0 } };

export interface Debit extends WalletId {
  amount: number;
}

interface Screening {
  debit: Debit;
  isAffordable: boolean;
  /** Set if the debit holds a claim in the gate. */
  release?: () => void;
}

/**
 * Checks debits with the same Lua gate as stock. If Redis allows a debit, Postgres locks the wallet and applies it.
 * If Redis rejects it, a read without locks confirms the rejection, so a debit that cannot succeed locks nothing.
 */
export class WalletGate {
  private readonly snapshots = new LRUCache<string, Snapshot>(upTo(100_000));
  private readonly screenings = new Batcher<Debit, Screening>({
    ...ROW_LIMITS,
    run: (debits) => this.screen(debits),
  });

  constructor(
    private readonly db: Db,
    private readonly gate: Gate,
  ) {}

  /** Runs `spend`, which must check the balance again. Resolves to undefined if the balance in Postgres is too low. */
  async ifAffordable<Result>(debit: Debit, spend: () => Promise<Result>): Promise<Result | undefined> {
    const { isAffordable, release } = await this.screenings.add(debit);
    return isAffordable ? spend().finally(release) : undefined;
  }

  /** Remembers balances. They must be committed. */
  learn(balances: Balance[]): void {
    for (const { version, balance, ...wallet } of balances) {
      if (version > this.snapshotOf(walletKey(wallet)).version)
        this.snapshots.set(walletKey(wallet), { version, free: { balance } });
    }
  }

  /** Call it after a failover, which may have lost commits. */
  forget(): void {
    this.snapshots.clear();
    // A gate may have a balance that was lost. If this fails, it expires in a few seconds.
    this.gate.discard(WALLET_GATE_PREFIX).catch(() => {});
  }

  private snapshotOf(key: string): Snapshot {
    return this.snapshots.get(key) ?? UNSEEN;
  }

  private async screen(debits: Debit[]): Promise<Screening[]> {
    const screenings = debits.map((debit): Screening => ({ debit, isAffordable: false }));
    const byWallet = groupBy(screenings, ({ debit }) => walletKey(debit));
    await Promise.all([...byWallet].map(([key, ofWallet]) => this.claim(key, ofWallet)));

    const rejected = screenings.filter((screening) => !screening.isAffordable);
    if (rejected.length === 0) return screenings;
    const wallets = rejected.map(({ debit }) => debit);
    const balances = await readBalances(this.db, wallets);
    this.learn(balances);
    rejected.forEach((screening, index) => {
      screening.isAffordable = screening.debit.amount <= (balances[index] as Balance).balance;
    });
    return screenings;
  }

  private async claim(key: string, screenings: Screening[]): Promise<void> {
    const batch = { gateId: walletGateId((screenings[0] as Screening).debit), batchId: randomUUID() };
    const requests = screenings.map(({ debit }): GateRequest => ({ wants: [['balance', debit.amount]] }));
    const verdicts = await this.gate.claim(batch, this.snapshotOf(key), requests);
    const granted = screenings.filter((_, index) => verdicts[index] === 'granted');
    let unsettled = granted.length;
    const release = (): void => {
      if (--unsettled === 0) this.gate.settle(batch, this.snapshotOf(key));
    };
    for (const screening of granted) Object.assign(screening, { isAffordable: true, release });
  }
}
