import { setTimeout as sleep } from 'node:timers/promises';
import { log, warnSparingly } from '../telemetry/log.js';
import { pingRedis, type Redis, unlessSlow } from './redis.js';

const PING_MS = 200;

/** A circuit breaker. Once a call has failed or been slow, no request waits for Redis until a background ping succeeds. */
export class RedisBreaker {
  isOpen = false;

  constructor(private readonly redis: Redis) {}

  /** `hashTag` is the hash tag of the call's keys. The ping uses it, because a cluster can lose just one node. */
  async call<Result>(
    hashTag: string,
    withRedis: () => Promise<Result>,
    without: () => Result,
  ): Promise<Result> {
    if (this.isOpen) return without();
    try {
      return await unlessSlow(withRedis());
    } catch (error) {
      warnSparingly('Redis failed, so this process counts limits and wrong answers by itself', error);
      void this.openUntilBack(hashTag);
      return without();
    }
  }

  private async openUntilBack(hashTag: string): Promise<void> {
    if (this.isOpen) return;
    this.isOpen = true;
    let pings = 0;
    for (; !(await pingRedis(this.redis, hashTag)); pings++) {
      if (this.redis.status === 'end') return;
      await sleep(PING_MS, undefined, { ref: false });
    }
    this.isOpen = false;
    if (pings > 0) log.info('Redis is back.');
  }
}
