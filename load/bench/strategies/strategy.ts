import { hash } from 'node:crypto';
import type { Redis } from 'ioredis';
import type pg from 'pg';
import type { StoreUrls } from '../../../src/infra/stores.js';

export const TABLES = `
  CREATE TABLE lab_stock (remaining integer NOT NULL, version integer NOT NULL DEFAULT 0);
  CREATE TABLE lab_orders (buyer text PRIMARY KEY)`;

/** What each of the contending processes has. */
export interface Lab {
  db: pg.Pool;
  redis: Redis;
  urls: StoreUrls;
  /** A folder that all of them share. */
  folder: string;
  /** Counts one retry of a purchase or of a lock, and waits a short random time. */
  retry(): Promise<void>;
}

/** Resolves to whether the buyer got a unit, once their order is committed. */
export type Take = (buyer: string) => Promise<boolean>;

export interface Strategy {
  title: string;
  /** True for a strategy that is included to show overselling. */
  oversells?: boolean;
  /** Where its orders are counted, if not in `lab_orders`. */
  ordersTable?: string;
  /** Runs once, after `lab_stock` has its row. */
  prepare?(lab: Lab, units: number): Promise<unknown>;
  /** Runs in each process. */
  start(lab: Lab): Take | Promise<Take>;
}

type Queryable = Pick<pg.Pool, 'query'>;

/** Runs a prepared statement, as every strategy does, and returns its rows. */
export async function run<Row extends object>(
  db: Queryable,
  text: string,
  ...values: unknown[]
): Promise<Row[]> {
  return (await db.query<Row>({ name: hash('sha1', text), text, values })).rows;
}

/** One statement that takes a unit with `change`, and places the order if that touched a row. */
export async function orderAfter(
  db: Queryable,
  change: string,
  buyer: string,
  ...values: unknown[]
): Promise<boolean> {
  const text = `WITH taken AS (${change} RETURNING 1) INSERT INTO lab_orders SELECT $1 FROM taken RETURNING buyer`;
  return (await run(db, text, buyer, ...values)).length > 0;
}

export const placeOrder = (db: Queryable, buyer: string): Promise<unknown> =>
  run(db, 'INSERT INTO lab_orders VALUES ($1)', buyer);

/** Correct only under a lock. */
export async function checkThenWrite(db: Queryable, buyer: string, lock = ''): Promise<boolean> {
  const [stock] = await run<{ remaining: number }>(db, `SELECT remaining FROM lab_stock ${lock}`);
  return (
    stock !== undefined &&
    stock.remaining > 0 &&
    orderAfter(db, 'UPDATE lab_stock SET remaining = $2', buyer, stock.remaining - 1)
  );
}
