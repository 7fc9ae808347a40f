import { randomUUID } from 'node:crypto';
import type { TurnTaking } from '../admission/line/use-turns.js';
import { NO_TURNS, USE_TURNS } from '../admission/line/use-turns.js';
import type { Stock } from '../catalog/records.js';
import { lockedSale } from '../catalog/sale-lock.js';
import { storeOrderEvents } from '../orders/order-events.js';
import { type HistoryEntry, Order } from '../orders/order-types.js';
import { timeOf } from '../platform/clock.js';
import { PREPARED, Prisma, type Tx } from '../platform/database.js';
import { TAKE_STOCK } from '../stock/take-stock.js';
import type { Charging } from '../wallet/charge-wallets.js';
import { CHARGE_NOBODY, CHARGE_WALLETS } from '../wallet/charge-wallets.js';
import type { Balance } from '../wallet/wallet-book.js';
import type { Attempt } from './attempt.js';

export interface Placed {
  /** For each attempt, its order, or nothing if Postgres declined it. */
  orders: (Order | undefined)[];
  stock: Stock;
  /** Of the wallets that paid. */
  balances: Balance[];
}

interface Reply {
  declined: number[];
  stock: Stock;
  nowMs: number;
  holdMs: number;
  history: HistoryEntry[];
  balances: Balance[];
}

/** Takes the sale's id, and the entries as JSON. */
const statementFor = ({ funding, charge }: Charging, turns: TurnTaking): Prisma.Sql => Prisma.sql`${PREPARED}
    WITH ${lockedSale(Prisma.raw('$1'))},
    entries AS MATERIALIZED (
      SELECT * FROM jsonb_to_recordset($2::jsonb) e(
        n int, id uuid, buyer_id text, person_id text, idempotency_key text, challenge_nonce text, lines jsonb,
        units bigint, total bigint, terms_version int, deadline_ms float8, turn int)),
    open AS MATERIALIZED (
      SELECT sale.*, now_ms, now, checkout = 'PAY_FROM_WALLET' AS is_paid FROM sale, clock, ${timeOf('now_ms')} now
      WHERE published AND paused_at IS NULL AND starts_at <= now AND now < ends_at),
    punctual AS (
      SELECT e.*, open.currency, open.is_paid FROM entries e, open
      WHERE open.now_ms < e.deadline_ms AND e.terms_version = open.terms_version AND (
        SELECT count(*) FROM orders o WHERE o.buyer_id = e.buyer_id
          -- IS TRUE keeps the planner off the index by sale.
          AND (o.sale_id = open.id AND (o.idempotency_key = e.idempotency_key OR o.challenge_nonce = e.challenge_nonce)) IS TRUE
        ) = 0),
    timely AS (${turns.check}),
    eligible AS (${funding}),
    ${TAKE_STOCK},
    ${charge},
    ${turns.use},
    start AS MATERIALIZED (
      SELECT status, (
        SELECT jsonb_agg(jsonb_build_object('version', 1, 'event', event, 'status', status, 'actor', 'BUYER', 'at', now_ms))
        FROM unnest(ARRAY['ORDER_CREATED', CASE WHEN is_paid THEN 'ORDER_PAID' END]) event WHERE event IS NOT NULL) AS history
      FROM open, cast(CASE WHEN is_paid THEN 'PAID' ELSE 'HELD' END AS order_status) status),
    placed AS (
      INSERT INTO orders (id, sale_id, buyer_id, person_id, idempotency_key, challenge_nonce, lines, total, currency,
        status, paid_from_wallet, history, created_at, updated_at, pay_by, address)
      SELECT a.id, open.id, a.buyer_id, a.person_id, a.idempotency_key, a.challenge_nonce, a.lines, a.total, a.currency,
        start.status, a.is_paid, start.history, open.now, open.now,
        CASE WHEN NOT a.is_paid THEN open.now + open.hold_seconds * interval '1 second' END,
        (SELECT address FROM default_addresses d WHERE d.buyer_id = a.buyer_id)
      FROM admitted a, open, start
      RETURNING id, sale_id, buyer_id, history AS new_history),
    events AS (${storeOrderEvents('placed')})
    SELECT json_build_object(
      'declined', ARRAY(SELECT n FROM entries WHERE n NOT IN (SELECT n FROM admitted)),
      'stock', stock, 'nowMs', now_ms, 'holdMs', hold_seconds * 1000::float8, 'history', (SELECT history FROM start),
      'balances', (SELECT coalesce(json_agg(balances), '[]') FROM balances)) AS reply
    FROM stock_after, clock, sale`;

/** By whether wallets pay, and whether turns are used. Put together once, as that takes longer than running one. */
const STATEMENTS = [CHARGE_NOBODY, CHARGE_WALLETS].map((charging) =>
  [NO_TURNS, USE_TURNS].map((turns) => statementFor(charging, turns).text),
);

/**
 * Commits a batch that has each buyer and person once. It is one statement, so the sale's lock is held for no
 * round trip, and a process that freezes cannot keep it. It only says yes or no; verdict.ts says why.
 */
export async function placeOrders(tx: Tx, saleId: string, attempts: Attempt[]): Promise<Placed> {
  const entries = attempts.map((attempt, n) => ({
    n,
    id: randomUUID(),
    buyer_id: attempt.buyerId,
    person_id: attempt.personId,
    idempotency_key: attempt.idempotencyKey,
    challenge_nonce: attempt.answer?.nonce,
    lines: attempt.lines,
    units: attempt.units,
    total: attempt.total,
    terms_version: attempt.termsVersion,
    deadline_ms: attempt.deadlineMs,
    turn: attempt.turn,
  }));
  // Attempts priced from older terms than the rest are declined, whichever way they pay.
  const statement = STATEMENTS[Number(attempts.some((attempt) => attempt.paysFromWallet))]?.[
    Number(attempts.some((attempt) => attempt.turn))
  ] as string;
  const [{ reply }] = await tx.$queryRawUnsafe<[{ reply: Reply }]>(
    statement,
    saleId,
    JSON.stringify(entries),
  );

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
      status: attempt.paysFromWallet ? 'PAID' : 'HELD',
      paidFromWallet: attempt.paysFromWallet,
      createdAt: reply.nowMs,
      updatedAt: reply.nowMs,
      payBy: attempt.paysFromWallet ? null : reply.nowMs + reply.holdMs,
      fulfilledAt: null,
      payments: [],
      refunds: [],
      history: reply.history,
    } satisfies Order);
  });
  return { orders, stock: reply.stock, balances: reply.balances };
}
