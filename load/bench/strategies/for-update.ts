import { checkThenWrite, type Strategy } from './strategy.js';

export const forUpdate: Strategy = {
  title: 'SELECT … FOR UPDATE',
  start:
    ({ db }) =>
    async (buyer) => {
      const client = await db.connect();
      await client.query('BEGIN');
      const isSold = await checkThenWrite(client, buyer, 'FOR UPDATE');
      await client.query('COMMIT');
      client.release();
      return isSold;
    },
};
