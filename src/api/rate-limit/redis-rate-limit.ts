import { randomUUID } from 'node:crypto';
import { Cluster } from 'ioredis';
import { groupBy } from '../../infra/groups.js';
import { defineScript, type Script } from '../../infra/redis/redis.js';
import type { Stores } from '../../infra/stores.js';
import { type CallLimits, LocalRateLimit, type LogNames, WINDOW_MS } from './local-rate-limit.js';

/** The hash tags of a cluster's shards. One lies in each sixteenth of the hash slots. */
const SHARDS = [29, 10, 43, 100, 28, 11, 42, 99, 146, 12, 41, 78, 147, 13, 40, 79].map(
  (number) => `rate${number}`,
);

/** Every process must find the same shard, so this is FNV-1a. */
function shardOf(name: string): string {
  let hash = 0x811c9dc5;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x01000193);
  return SHARDS[(hash >>> 16) % SHARDS.length] as string;
}

const keysOf = (shard: string): string[] => [`{${shard}}:recent`, `{${shard}}:earlier`];

interface Call {
  names: LogNames;
  waitMs: number;
  /** Whether the process has counted it, because Redis could not. */
  isLocal: boolean;
}

/** Counts batches of calls in Redis, or in this process while Redis is unavailable. */
export class RedisRateLimit {
  readonly isSharded: boolean;
  private readonly countScript: Script<string>;
  private readonly undoScript: Script<unknown>;
  private readonly local: LocalRateLimit;

  constructor(
    private readonly stores: Pick<Stores, 'redis' | 'redisBreaker'>,
    private readonly limits: CallLimits,
  ) {
    this.isSharded = stores.redis instanceof Cluster;
    this.countScript = defineScript(stores.redis, 'rate-limit');
    this.undoScript = defineScript(stores.redis, 'rate-limit-undo');
    this.local = new LocalRateLimit(limits);
  }

  /** A wait for each call, as in lua/rate-limit.lua. */
  async count(batch: LogNames[]): Promise<number[]> {
    const calls = batch.map((names) => ({ names, waitMs: 0, isLocal: false }));
    if (this.isSharded) await this.countInSteps(calls);
    else await this.countIn('rate', calls, (names) => names);
    return calls.map(({ waitMs }) => waitMs);
  }

  /**
   * A call's two logs are usually on different primaries. The buyer's goes first, so that a buyer who is over their limit
   * never touches the address's log. If the address then refuses the call, the buyer gets it back.
   */
  private async countInSteps(calls: Call[]): Promise<void> {
    await forEachShard(calls, 0, (shard, some) => this.countIn(shard, some, ([buyer]) => [buyer, '']));
    const allowed = calls.filter(({ names, waitMs, isLocal }) => waitMs === 0 && !isLocal && names[1]);
    await forEachShard(allowed, 1, (shard, some) =>
      this.countIn(shard, some, ([, address]) => ['', address]),
    );
    const refused = allowed.filter(({ waitMs }) => waitMs !== 0);
    await forEachShard(refused, 0, (shard, some) => this.undoIn(shard, some));
  }

  private async countIn(shard: string, calls: Call[], logsOf: (names: LogNames) => LogNames): Promise<void> {
    const { perBuyer, perAddress } = this.limits;
    const logs = JSON.stringify(calls.map(({ names }) => logsOf(names)));
    const reply = await this.stores.redisBreaker.call<string | undefined>(
      shard,
      () => this.countScript(keysOf(shard), [WINDOW_MS, perBuyer, perAddress, randomUUID(), logs]),
      () => undefined,
    );
    const waits: number[] = reply ? JSON.parse(reply) : calls.map(({ names }) => this.local.count(names));
    for (const [index, call] of calls.entries()) {
      call.waitMs = waits[index] as number;
      call.isLocal = !reply;
    }
  }

  private undoIn(shard: string, calls: Call[]): Promise<unknown> {
    const buyers = JSON.stringify(calls.map(({ names }) => names[0]));
    return this.stores.redisBreaker.call(
      shard,
      () => this.undoScript(keysOf(shard), [randomUUID(), buyers]),
      () => undefined,
    );
  }
}

/** Groups the calls by the shard of their buyer's log (0) or their address's (1). */
function forEachShard(
  calls: Call[],
  log: 0 | 1,
  send: (shard: string, calls: Call[]) => Promise<unknown>,
): Promise<unknown> {
  const groups = groupBy(calls, ({ names }) => shardOf(names[log]));
  return Promise.all([...groups].map(([shard, some]) => send(shard, some)));
}
