import { orderAfter, type Strategy } from './strategy.js';

const TAKE_ANY =
  'DELETE FROM lab_units WHERE id = (SELECT id FROM lab_units ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)';

export const rowPerUnit: Strategy = {
  title: 'A row per unit, SKIP LOCKED',
  prepare: ({ db }, units) =>
    db.query(
      `CREATE TABLE lab_units (id integer PRIMARY KEY); INSERT INTO lab_units SELECT generate_series(1, ${units}); ANALYZE lab_units`,
    ),
  start:
    ({ db }) =>
    (buyer) =>
      orderAfter(db, TAKE_ANY, buyer),
};
