import type { Redis } from 'ioredis';
import { placeOrder, type Strategy } from './strategy.js';

export const redisWatch: Strategy = {
  title: 'Redis WATCH',
  prepare: ({ redis }, units) => redis.set('remaining', units),
  start({ db, redis, retry }) {
    // WATCH belongs to a connection, so each buyer in flight needs one.
    const idle: Redis[] = [];
    async function takeUnit(own: Redis): Promise<boolean> {
      for (; ; await retry()) {
        const [, remaining] = await Promise.all([own.watch('remaining'), own.get('remaining')]);
        if (remaining === '0') return false;
        if (await own.multi().decr('remaining').exec()) return true;
      }
    }
    return async (buyer) => {
      const own = idle.pop() ?? redis.duplicate({ enableAutoPipelining: false });
      const isSold = await takeUnit(own);
      idle.push(own);
      if (isSold) await placeOrder(db, buyer);
      return isSold;
    };
  },
};
