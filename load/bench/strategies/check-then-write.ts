import { checkThenWrite, type Strategy } from './strategy.js';

export const unguarded: Strategy = {
  title: 'Check, then write',
  oversells: true,
  start:
    ({ db }) =>
    (buyer) =>
      checkThenWrite(db, buyer),
};
