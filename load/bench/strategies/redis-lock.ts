import { checkThenWrite, type Strategy } from './strategy.js';

const RELEASE = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end";

const underLock =
  (keyOf: (buyer: string) => string): Strategy['start'] =>
  ({ db, redis, retry }) =>
  async (buyer) => {
    while (!(await redis.set(keyOf(buyer), buyer, 'PX', 5000, 'NX'))) await retry();
    return checkThenWrite(db, buyer).finally(() => redis.eval(RELEASE, 1, keyOf(buyer), buyer));
  };

export const saleLock: Strategy = { title: 'A Redis lock per sale', start: underLock(() => 'lock') };

/** Serialises each buyer's own calls, which does not protect the stock that all buyers share. */
export const walletLock: Strategy = {
  title: 'A Redis lock per wallet',
  oversells: true,
  start: underLock((buyer) => `lock:${buyer}`),
};
