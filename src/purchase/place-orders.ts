import { randomUUID } from 'node:crypto';
import type { Stock } from '../catalog/records.js';
import { lockedSale } from '../catalog/sale-lock.js';
import { storeOrderEvents } from '../orders/order-events.js';
import { Order } from '../orders/order-types.js';
import { PREPARED, type Tx } from '../platform/database.js';
import { TAKE_STOCK } from '../stock/take-stock.js';
import type { Attempt } from './attempt.js';

export interface Placed {
  /** For each attempt, its order, or nothing if Postgres declined it. */
  orders: (Order | undefined)[];
  stock: Stock;
}

interface Reply {
  declined: number[];
  stock: Stock;
  nowMs: number;
  holdMs: number;
}

/**
 * Commits a batch that has each buyer once. It is one statement, so the sale's lock is held for no
 * round trip, and a process that freezes cannot keep it. It only says yes or no; verdict.ts says why.
 */
export async function placeOrders(tx: Tx, saleId: string, attempts: Attempt[]): Promise<Placed> {
  const entries = attempts.map((attempt, n) => ({
    n,
    id: randomUUID(),
    buyer_id: attempt.buyerId,
    idempotency_key: attempt.idempotencyKey,
    challenge_nonce: attempt.answer?.nonce,
    lines: attempt.lines,
    units: attempt.units,
    total: attempt.total,
    terms_version: attempt.termsVersion,
    deadline_ms: attempt.deadlineMs,
  }));
  const [reply] = await tx.$queryRaw<[Reply]>`${PREPARED}
    WITH ${lockedSale(saleId)},
    entries AS MATERIALIZED (
      SELECT * FROM jsonb_to_recordset(${JSON.stringify(entries)}::jsonb) e(
        n int, id uuid, buyer_id text, idempotency_key text, challenge_nonce text, lines jsonb,
        units bigint, total bigint, terms_version int, deadline_ms float8)),
    open AS MATERIALIZED (
      SELECT sale.*, now_ms, now FROM sale, clock, to_timestamp(now_ms / 1000) now
      WHERE published AND paused_at IS NULL AND starts_at <= now AND now < ends_at),
    eligible AS (
      SELECT e.* FROM entries e, open
      WHERE open.now_ms < e.deadline_ms AND e.terms_version = open.terms_version AND (
        SELECT count(*) FROM orders o WHERE o.buyer_id = e.buyer_id
          -- IS TRUE keeps the planner off the index by sale.
          AND (o.sale_id = open.id AND (o.idempotency_key = e.idempotency_key OR o.challenge_nonce = e.challenge_nonce)) IS TRUE
        ) = 0),
    ${TAKE_STOCK},
    placed AS (
      INSERT INTO orders (id, sale_id, buyer_id, idempotency_key, challenge_nonce, lines, total, currency, status, created_at, pay_by)
      SELECT a.id, open.id, a.buyer_id, a.idempotency_key, a.challenge_nonce, a.lines, a.total, open.currency,
        'HELD', open.now, open.now + open.hold_seconds * interval '1 second'
      FROM admitted a, open
      RETURNING id, version, sale_id, buyer_id),
    events AS (${storeOrderEvents('order.created', 'placed')})
    SELECT ARRAY(SELECT n FROM entries WHERE n NOT IN (SELECT n FROM admitted)) AS declined,
      stock, now_ms AS "nowMs", hold_seconds * 1000::float8 AS "holdMs"
    FROM stock_after, clock, sale`;

  const declined = new Set(reply.declined);
  const orders = attempts.map((attempt, n) => {
    if (declined.has(n)) return undefined;
    return Object.assign(new Order(), {
      id: entries[n]?.id as string,
      version: 1,
      saleId,
      buyerId: attempt.buyerId,
      idempotencyKey: attempt.idempotencyKey,
      lines: attempt.lines,
      total: attempt.total,
      currency: attempt.currency,
      status: 'HELD',
      createdAt: reply.nowMs,
      payBy: reply.nowMs + reply.holdMs,
    } satisfies Order);
  });
  return { orders, stock: reply.stock };
}
