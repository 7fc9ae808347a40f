import { orderAfter, type Strategy } from './strategy.js';

export const conditionalUpdate: Strategy = {
  title: 'A conditional UPDATE',
  start:
    ({ db }) =>
    (buyer) =>
      orderAfter(db, 'UPDATE lab_stock SET remaining = remaining - 1 WHERE remaining > 0', buyer),
};
