import { setTimeout as sleep } from 'node:timers/promises';
import { compareOrders } from '../support/compare-orders.js';
import { Driver } from '../support/driver.js';
import { askProbe, cpuMicroseconds, type Node, queryOnce } from '../support/nodes.js';
import type { Stage } from '../support/scenario.js';
import type { BenchServer } from './servers.js';

/** What one run of one workload measured on one server. Each name ends with its unit. */
export type Figures = Record<string, number>;

export interface Sizes {
  /** The length of a measurement. */
  seconds: number;
  /** The seconds in which a node can draw pictures. */
  countdown: number;
  /** Of the rush. */
  buyers: number;
  /** Of the other workloads. */
  crowd: number;
  connections: number;
}

const PASSING = /"code":"(RATE_LIMITED|UNAVAILABLE|OUTCOME_UNKNOWN|TOO_FAST)"/;

export const bodyOf = (query: string, variables: object): string => JSON.stringify({ query, variables });

export const isSoldOut = (text: string): boolean =>
  text.includes('"SOLD_OUT"') || text.includes('"ALL_HELD"');

/** One running server, and what every workload needs to measure and check it. */
export class Harness {
  readonly driver: Driver;
  readonly node: Node;
  readonly problems: string[] = [];
  retries = 0;

  constructor(
    readonly server: BenchServer,
    readonly stage: Stage,
    readonly sizes: Sizes,
    readonly jwts: string[],
    private readonly profilePath?: string,
  ) {
    this.driver = new Driver(stage);
    this.node = stage.nodes[0] as Node;
  }

  /** Adds the CPU time of all nodes during `work`. Profiles the first node, if that was asked for. */
  async measure<Result>(work: () => Promise<Result>): Promise<[Result, cpuUs: number]> {
    const cpuUs = async (): Promise<number> =>
      (await Promise.all(this.stage.nodes.map(cpuMicroseconds))).reduce((a, b) => a + b);
    if (this.profilePath) await askProbe(this.node, 'startProfile');
    const before = await cpuUs();
    const result = await work();
    const used = (await cpuUs()) - before;
    if (this.profilePath) await askProbe(this.node, 'saveProfile', this.profilePath);
    return [result, used];
  }

  /** Repeats a call for as long as the server asks for a retry, and waits as it says. Any other surprise is an error. */
  async untilAnswered(call: () => Promise<string>, isAnswer: (text: string) => unknown): Promise<string> {
    for (;;) {
      const text = await call();
      if (isAnswer(text)) return text;
      if (!PASSING.test(text)) throw new Error(`Unexpected reply: ${text.slice(0, 300)}`);
      this.retries++;
      await sleep(Number(/"retryAfterMs":(\d+)/.exec(text)?.[1] ?? 1000));
    }
  }

  /** Checks that Postgres has exactly the orders that buyers were told of, and that this many are paid. */
  async checkOrders(saleId: string, ids: string[], paid: number): Promise<void> {
    this.problems.push(...(await compareOrders(this.stage.env.DATABASE_URL, saleId, ids)).slice(0, 10));
    const stored = await this.readNumber("SELECT count(*) FROM orders WHERE status = 'PAID'");
    if (stored !== paid)
      this.problems.push(`${paid} payments were confirmed, but ${stored} orders are paid.`);
  }

  postgresConnections(): Promise<number> {
    return this.readNumber(`SELECT count(*) FROM pg_stat_activity
      WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()`);
  }

  /** Runs a query that returns one number. */
  async readNumber(sql: string): Promise<number> {
    const [row = {}] = await queryOnce(this.stage.env.DATABASE_URL, sql);
    return Number(Object.values(row)[0]);
  }
}
