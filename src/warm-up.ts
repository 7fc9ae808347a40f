import { Loop } from './infra/jobs/loop.js';
import type { OnStop } from './infra/lifetime.js';
import type { ChallengeKind, SaleRecord } from './modules/catalog/index.js';
import { warmUpPurchases } from './modules/purchase/index.js';
import type { Operations } from './server/graphql/operations.js';
import type { Services } from './services.js';

const SOON_MS = 3_600_000;
const MAX_SALES = 100;
/** The list of sales is also read after each edit. */
const LIST_MS = 60_000;
const STEP_MS = 1000;
/** Making puzzles begins this long before a start, and the rest of the work this long. */
const STOCK_LEAD_MS = 120_000;
const WARM_LEAD_MS = 5000;
/** Buyers who poll cannot be counted before a start, so there is a puzzle for at least this many. */
const MIN_STOCK_FOR_START = 10_000;
/** For buyers who ask for another picture, or arrive at the last moment. */
const SPARE_SHARE = 0.2;
/** Little is made ahead in an open sale, where it would take CPU from purchases. */
const STOCK_WHILE_OPEN = 100;

interface LiveSale {
  id: string;
  startsAt: Date;
  endsAt: Date;
  challenge: ChallengeKind;
}

/**
 * Does what the first buyers would otherwise all wait for, at start-up and in each countdown. It changes no sale, and
 * makes no sale's secret before its start.
 */
class WarmUp {
  private sales: LiveSale[] = [];
  private listDueAtMs = 0;
  /** The start that each sale was warmed for. An edit can move it. */
  private warmedFor = new Map<string, number>();

  constructor(
    private readonly services: Services,
    private readonly operations: Operations,
  ) {}

  async atStartUp(): Promise<void> {
    await this.readList();
    const { catalog } = this.services;
    for (const { value: sale } of await Promise.all(this.sales.map(({ id }) => catalog.sale(id))))
      if (sale) await this.load(sale);
  }

  forgetList(): void {
    this.listDueAtMs = 0;
  }

  async step(): Promise<number> {
    if (performance.now() >= this.listDueAtMs) await this.readList();
    const nowMs = this.services.stores.clock.nowMs();
    this.stockPuzzles(nowMs);
    for (const { id, startsAt } of this.sales) {
      const leftMs = startsAt.getTime() - nowMs;
      if (leftMs <= 0 || leftMs > WARM_LEAD_MS || this.warmedFor.get(id) === startsAt.getTime()) continue;
      this.warmedFor.set(id, startsAt.getTime());
      await this.beforeStart(id);
    }
    return STEP_MS;
  }

  private async readList(): Promise<void> {
    const { jobsDb, clock } = this.services.stores;
    const nowMs = clock.nowMs();
    // Set first, so that an edit during the read leads to another.
    this.listDueAtMs = performance.now() + LIST_MS;
    try {
      this.sales = await jobsDb.sale.findMany({
        where: {
          published: true,
          startsAt: { lt: new Date(nowMs + SOON_MS) },
          endsAt: { gt: new Date(nowMs) },
        },
        select: { id: true, startsAt: true, endsAt: true, challenge: true },
        orderBy: { startsAt: 'desc' },
        take: MAX_SALES,
      });
    } catch (error) {
      this.forgetList();
      throw error;
    }
    this.warmedFor = new Map([...this.warmedFor].filter(([, startsAtMs]) => startsAtMs > nowMs));
  }

  private stockPuzzles(nowMs: number): void {
    const { accessFeed, challenges } = this.services;
    const online = accessFeed.countOnline();
    const waiting = new Map<ChallengeKind, number>();
    const counts: Partial<Record<ChallengeKind, number>> = {};
    for (const { id, startsAt, endsAt, challenge: kind } of this.sales) {
      const leftMs = startsAt.getTime() - nowMs;
      if (leftMs > STOCK_LEAD_MS || endsAt.getTime() <= nowMs) continue;
      counts[kind] = STOCK_WHILE_OPEN;
      // The last step before the start stops the work, so that the start has every core.
      if (leftMs > STEP_MS) waiting.set(kind, (waiting.get(kind) ?? 0) + (online.get(id) ?? 0));
    }
    for (const [kind, buyers] of waiting)
      counts[kind] = Math.max(buyers * (1 + SPARE_SHARE), MIN_STOCK_FOR_START);
    challenges.keepInStock(counts);
  }

  private async beforeStart(saleId: string): Promise<void> {
    const { value: sale } = await this.services.catalog.sale(saleId);
    if (!sale) return;
    this.operations.compileBuiltIn();
    await Promise.all([this.load(sale), warmUpPurchases(this.services, sale)]);
  }

  /** The sale's presale list, fair line and questions, and its key if it is open. */
  private async load(sale: SaleRecord): Promise<void> {
    await Promise.all([this.services.tokens.snapshotOf(sale), this.services.challenges.warmUp(sale)]);
  }
}

export async function startWarmUp(services: Services, operations: Operations, onStop: OnStop): Promise<void> {
  const warmUp = new WarmUp(services, operations);
  services.catalog.on('stale', () => warmUp.forgetList());
  await warmUp.atStartUp();
  const loop = new Loop('Warming up', () => warmUp.step()).wake();
  onStop(() => loop.stop());
}
