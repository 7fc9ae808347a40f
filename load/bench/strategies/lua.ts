import { placeOrder, type Strategy } from './strategy.js';

const TAKE = "return tonumber(redis.call('GET', KEYS[1])) > 0 and redis.call('DECR', KEYS[1])";

/** Exact only for as long as Redis keeps every write, and no process dies between its two steps. */
export const luaPerRequest: Strategy = {
  title: 'One Lua call per request',
  prepare: ({ redis }, units) => redis.set('remaining', units),
  start:
    ({ db, redis }) =>
    async (buyer) => {
      const isSold = (await redis.eval(TAKE, 1, 'remaining')) !== null;
      if (isSold) await placeOrder(db, buyer);
      return isSold;
    },
};
