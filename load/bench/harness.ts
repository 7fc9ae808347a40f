import { setTimeout as sleep } from 'node:timers/promises';
import { Tally } from '../../src/cli/rehearsal/tally.js';
import { connectRedis } from '../../src/infra/redis/redis.js';
import { Driver } from '../support/driver.js';
import type { Node } from '../support/nodes.js';
import { cpuMicroseconds, queryOnce } from '../support/nodes.js';
import type { RawPool } from '../support/raw-http.js';
import { rawPost } from '../support/raw-http.js';
import type { Stage } from '../support/scenario.js';

/** One run of one workload on one server. */
export interface Result {
  /** In the workload's unit. */
  value: number;
  p50Ms?: number;
  p99Ms?: number;
  cpuUs?: number;
  /** Unexpected replies, such as shed or rate-limited requests. They do not count towards `value`. */
  wasted?: number;
  /** Redis's commands and Postgres's transactions in a second. Postgres reports its own up to a second late. */
  storeCalls?: number;
}

/** An address from the range that is reserved for benchmarks. It is used only as the text of a header. */
export const addressOf = (buyer: number): string => `198.18.${buyer >> 8}.${buyer & 255}`;

export const bodyOf = (query: string, variables: object): string => JSON.stringify({ query, variables });

/** Sends load to one running server, and measures it. */
export class Harness {
  readonly driver: Driver;
  readonly node: Node;
  readonly problems: string[] = [];

  constructor(
    readonly stage: Stage,
    readonly pool: RawPool,
    readonly jwts: string[],
    readonly seconds: number,
  ) {
    this.driver = new Driver(stage);
    this.node = stage.nodes[0] as Node;
  }

  /** A request of one of the buyers. */
  requestOf(buyer: number, body: string): string {
    return rawPost(body, this.jwts[buyer], addressOf(buyer));
  }

  /** Warms up for half of `seconds`, then measures. `isExpected` sees every reply, also during the warm-up. */
  async time(
    requestAt: (index: number) => string,
    isExpected: (text: string) => boolean,
    { concurrency = this.pool.size, pauseMs = 0 } = {},
  ): Promise<Result> {
    let index = 0;
    const runFor = async (seconds: number): Promise<Result> => {
      const [tally, endMs, cpuBefore] = [
        new Tally(),
        performance.now() + 1000 * seconds,
        await cpuMicroseconds(this.node),
      ];
      let wasted = 0;
      const worker = async (): Promise<void> => {
        for (let sentAtMs = performance.now(); sentAtMs < endMs; sentAtMs = performance.now()) {
          const { status, text } = await this.pool.post(requestAt(index++));
          if (status === 200 && isExpected(text)) tally.record(sentAtMs, performance.now());
          else wasted++;
          if (pauseMs > 0) await sleep(pauseMs);
        }
      };
      await Promise.all(Array.from({ length: concurrency }, worker));
      const cpuUs = ((await cpuMicroseconds(this.node)) - cpuBefore) / tally.count;
      return {
        value: tally.perSecond,
        p50Ms: tally.percentileMs(50),
        p99Ms: tally.percentileMs(99),
        cpuUs,
        wasted,
      };
    };
    await runFor(this.seconds / 2);
    const callsBefore = await this.storeCalls();
    const result = await runFor(this.seconds);
    return { ...result, storeCalls: ((await this.storeCalls()) - callsBefore) / this.seconds };
  }

  private async storeCalls(): Promise<number> {
    const { DATABASE_URL, REDIS_URL } = this.stage.env;
    const redis = await connectRedis(REDIS_URL, '');
    const commands = /total_commands_processed:(\d+)/.exec(await redis.info('stats'))?.[1];
    redis.disconnect();
    const [row] = await queryOnce<{ commits: string }>(
      DATABASE_URL,
      'SELECT xact_commit AS commits FROM pg_stat_database WHERE datname = current_database()',
    );
    return Number(commands) + Number(row?.commits);
  }
}
