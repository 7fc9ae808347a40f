import { Tally } from '../../src/crowd/tally.js';
import { connectRedis } from '../../src/platform/redis.js';
import { Driver } from '../driver.js';
import type { Node } from '../nodes.js';
import { cpuMicroseconds, queryOnce } from '../nodes.js';
import type { RawPool } from '../raw-http.js';
import type { Stage } from '../scenario.js';

/** One run of one work by one contender. */
export interface Result {
  /** In the work's unit. */
  value: number;
  p50Ms?: number;
  p99Ms?: number;
  cpuUs?: number;
  /** Replies that were not the work, such as shed or limited requests. They count for nothing. */
  wasted?: number;
  /** Commands that Redis ran and transactions that Postgres did, meanwhile. */
  storeCalls?: number;
}

export const bodyOf = (query: string, variables: object): string => JSON.stringify({ query, variables });

/** A contender that is ready to be timed. */
export class Track {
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

  /** Warms up for half as long as it then measures. `isWork` sees every reply of both. */
  async time(
    requestAt: (index: number) => string,
    isWork: (text: string) => boolean,
    lanes = this.pool.size,
  ): Promise<Result> {
    let index = 0;
    const runFor = async (seconds: number): Promise<Result> => {
      const [tally, endMs, cpuBefore] = [
        new Tally(),
        performance.now() + 1000 * seconds,
        await cpuMicroseconds(this.node),
      ];
      let wasted = 0;
      const lane = async (): Promise<void> => {
        for (let sentAtMs = performance.now(); sentAtMs < endMs; sentAtMs = performance.now()) {
          const { status, text } = await this.pool.post(requestAt(index++));
          if (status === 200 && isWork(text)) tally.record(sentAtMs, performance.now());
          else wasted++;
        }
      };
      await Promise.all(Array.from({ length: lanes }, lane));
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
    return { ...result, storeCalls: (await this.storeCalls()) - callsBefore };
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
