import { orderAfter, type Strategy } from './strategy.js';

const CHECK_VIOLATION = '23514';

export const constraintAlone: Strategy = {
  title: 'A non-negative constraint',
  prepare: ({ db }) => db.query('ALTER TABLE lab_stock ADD CHECK (remaining >= 0)'),
  start:
    ({ db }) =>
    async (buyer) => {
      // The pool would throw its connection away after each error.
      const client = await db.connect();
      return orderAfter(client, 'UPDATE lab_stock SET remaining = remaining - 1', buyer)
        .catch((error) => (error.code === CHECK_VIOLATION ? false : Promise.reject(error)))
        .finally(() => client.release());
    },
};
