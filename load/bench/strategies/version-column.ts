import { orderAfter, run, type Strategy } from './strategy.js';

const IF_UNCHANGED =
  'UPDATE lab_stock SET remaining = remaining - 1, version = version + 1 WHERE version = $2';

export const versionColumn: Strategy = {
  title: 'A version column',
  start:
    ({ db, retry }) =>
    async (buyer) => {
      for (; ; await retry()) {
        const [stock] = await run<{ remaining: number; version: number }>(db, 'SELECT * FROM lab_stock');
        if (!stock?.remaining) return false;
        if (await orderAfter(db, IF_UNCHANGED, buyer, stock.version)) return true;
      }
    },
};
