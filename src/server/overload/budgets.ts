import { LRUCache } from 'lru-cache';
import type { ClientAddress, Viewer } from '../../api/context.js';
import { upTo } from '../../infra/cache-size.js';
import type { Config } from '../../infra/config.js';
import { LeakyBucket } from './leaky-bucket.js';

/** A budget is evicted only after this many others have been used more recently. */
const MAX_BUDGETS = 100_000;

interface Allowance {
  msPerSecond: number;
  burstMs: number;
}

interface Limits {
  /** Above this, a caller is "heavy". Fifty callers who stay just below it use a tenth of a node. */
  ordinary: Allowance;
  /** Above this, a caller is refused. */
  maximum: Allowance;
}

function limitsOf(ordinaryScale: number, maximumScale: number): Limits {
  return {
    ordinary: { msPerSecond: 2 * ordinaryScale, burstMs: 30 * ordinaryScale },
    maximum: { msPerSecond: 25 * maximumScale, burstMs: 1000 * maximumScale },
  };
}

/** What one account, address or network has used of this process's time. */
class Budget {
  private readonly ordinary: LeakyBucket;
  private readonly maximum: LeakyBucket;

  constructor(private readonly limits: Limits) {
    const { ordinary, maximum } = limits;
    this.ordinary = new LeakyBucket(ordinary.msPerSecond, 6 * ordinary.burstMs);
    this.maximum = new LeakyBucket(maximum.msPerSecond, 2 * maximum.burstMs);
  }

  charge(ms: number, nowMs: number): void {
    this.ordinary.add(ms, nowMs);
    this.maximum.add(ms, nowMs);
  }

  isHeavyAt(nowMs: number): boolean {
    return this.ordinary.levelAt(nowMs) > this.limits.ordinary.burstMs;
  }

  waitMs(nowMs: number): number {
    return this.maximum.waitMs(this.limits.maximum.burstMs, nowMs);
  }
}

/** Who is charged for a request: an account, or else an address and its network. */
export class Caller {
  constructor(
    /** The account or the network. Unset for the admin and the shop's own machines, which have no budget. */
    readonly id: string | undefined,
    private readonly budgets: Budget[],
  ) {}

  /** The cost of a request is known only afterwards, so this may leave a debt. */
  charge(ms: number, nowMs: number): void {
    for (const budget of this.budgets) budget.charge(ms, nowMs);
  }

  /** Whether it has lately used far more than an ordinary buyer does. */
  isHeavyAt(nowMs: number): boolean {
    for (const budget of this.budgets) if (budget.isHeavyAt(nowMs)) return true;
    return false;
  }

  /** How long until its debt is paid off. */
  waitMs(nowMs: number): number {
    let waitMs = 0;
    for (const budget of this.budgets) waitMs = Math.max(waitMs, budget.waitMs(nowMs));
    return waitMs;
  }
}

const UNLIMITED = new Caller(undefined, []);

/** An address has a separate budget for each use, so that its visitors cannot keep its buyers from signing in. */
export type AddressUse = 'visits' | 'bad JWTs' | 'wasted sockets';

/** Every caller's budget. A shop that raises a rate limit raises the matching budgets with it. */
export class Budgets {
  private readonly accounts = new LRUCache<string, Caller>(upTo(MAX_BUDGETS));
  private readonly addresses = new LRUCache<string, Budget>(upTo(MAX_BUDGETS));
  private readonly limits: Record<'account' | 'address' | 'network', Limits>;

  constructor(config: Config) {
    const perAccount = Math.max(config.FLASHGATE_RATE_LIMIT / 30, 1);
    const perAddress = Math.max(config.FLASHGATE_ADDRESS_RATE_LIMIT / 3000, 1);
    this.limits = {
      account: limitsOf(perAccount, perAccount),
      address: limitsOf(perAddress, 4 * perAddress),
      network: limitsOf(20 * perAddress, 12 * perAddress),
    };
  }

  callerOf(viewer: Viewer, addressOf: () => ClientAddress): Caller {
    if (viewer.role === 'admin') return UNLIMITED;
    if (viewer.role === 'public') return this.callerAt(addressOf(), 'visits');
    let caller = this.accounts.get(viewer.buyerId);
    if (!caller) {
      caller = new Caller(viewer.buyerId, [new Budget(this.limits.account)]);
      this.accounts.set(viewer.buyerId, caller);
    }
    return caller;
  }

  callerAt({ subscriberPrefix, network }: ClientAddress, use: AddressUse): Caller {
    if (!subscriberPrefix) return UNLIMITED;
    return new Caller(network, [
      this.budgetOf(`${use} ${subscriberPrefix}`, this.limits.address),
      this.budgetOf(`${use} ${network}`, this.limits.network),
    ]);
  }

  private budgetOf(key: string, limits: Limits): Budget {
    let budget = this.addresses.get(key);
    if (!budget) {
      budget = new Budget(limits);
      this.addresses.set(key, budget);
    }
    return budget;
  }
}
