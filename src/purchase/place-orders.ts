import { randomUUID } from 'node:crypto';
import type { TurnTaking } from '../admission/line/use-turns.js';
import { NO_TURNS, USE_TURNS } from '../admission/line/use-turns.js';
import type { Stock } from '../catalog/records.js';
import { lockedSale } from '../catalog/sale-lock.js';
import { withNetQuantities } from '../orders/footprint.js';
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
  admitted: number[];
  stock: Stock;
  nowMs: number;
  holdMs: number;
  heldHistory: HistoryEntry[];
  paidHistory: HistoryEntry[];
  balances: Balance[];
}

const SALE_COLUMNS = Prisma.sql`id, stock_version, terms_version, currency, limit_per_buyer, hold_seconds,
  checkout = 'PAY_FROM_WALLET' AS from_wallet, starts_at, ends_at, published AND paused_at IS NULL AS is_running`;

const firstEntry = (event: string, status: string): Prisma.Sql =>
  Prisma.raw(
    `jsonb_build_object('version', 1, 'event', '${event}', 'status', '${status}', 'actor', 'BUYER', 'at', now_ms)`,
  );

/** Takes the sale's id, and the entries as JSON. Postgres sets up every column of every step anew each time, so they are few. */
const statementFor = ({ funding, charge }: Charging, turns: TurnTaking): Prisma.Sql => Prisma.sql`${PREPARED}
    WITH ${lockedSale(Prisma.raw('$1'), SALE_COLUMNS)},
    open AS MATERIALIZED (
      SELECT id, terms_version, currency, from_wallet, now_ms, now, now + hold_seconds * interval '1 second' AS pay_by,
        jsonb_build_array(${firstEntry('ORDER_CREATED', 'HELD')}) AS held_history,
        jsonb_build_array(${firstEntry('ORDER_CREATED', 'PAID')}, ${firstEntry('ORDER_PAID', 'PAID')}) AS paid_history
      FROM sale, (SELECT now_ms, ${timeOf('now_ms')} AS now FROM clock) clock
      WHERE is_running AND starts_at <= now AND now < ends_at),
    punctual AS (
      SELECT e.n, e.id, e.buyer_id, e.person_id, e.key, e.nonce, e.lines, e.units, e.total, e.turn, open.currency,
        open.from_wallet OR e.total = 0 AS is_paid
      FROM open, jsonb_to_recordset($2::jsonb) e(
        n int, id uuid, buyer_id text, person_id text, key text, nonce text, lines jsonb,
        units bigint, total bigint, terms int, deadline_ms float8, turn int)
      -- Both looks are put so that only the index by buyer can serve them.
      WHERE open.now_ms < e.deadline_ms AND e.terms = open.terms_version
        AND (SELECT (o.buyer_id, o.sale_id, o.idempotency_key) = (e.buyer_id, open.id, e.key) FROM orders o
          WHERE (o.buyer_id, o.sale_id, o.idempotency_key) >= (e.buyer_id, open.id, e.key)
          ORDER BY o.buyer_id, o.sale_id, o.idempotency_key LIMIT 1) IS NOT TRUE
        AND (e.nonce IS NULL OR (SELECT true FROM orders o
          WHERE o.buyer_id = e.buyer_id AND (o.sale_id = open.id AND o.challenge_nonce = e.nonce) IS TRUE LIMIT 1) IS NULL)),
    timely AS (${turns.check}),
    eligible AS (${funding}),
    ${TAKE_STOCK},
    ${charge},
    ${turns.use},
    placed AS (
      INSERT INTO orders (id, sale_id, buyer_id, person_id, idempotency_key, challenge_nonce, lines, total, currency,
        status, paid_from_wallet, history, created_at, updated_at, pay_by, address)
      SELECT a.id, open.id, a.buyer_id, a.person_id, a.key, a.nonce, a.lines, a.total, a.currency,
        CASE WHEN a.is_paid THEN 'PAID' ELSE 'HELD' END::order_status, open.from_wallet,
        CASE WHEN a.is_paid THEN open.paid_history ELSE open.held_history END, open.now, open.now,
        CASE WHEN NOT a.is_paid THEN open.pay_by END,
        (SELECT address FROM default_addresses d WHERE d.buyer_id = a.buyer_id)
      FROM open, admitted a
      RETURNING id, sale_id, buyer_id, history AS new_history),
    events AS (${storeOrderEvents('placed')})
    SELECT json_build_object(
      'admitted', ARRAY(SELECT n FROM admitted),
      'stock', stock, 'nowMs', now_ms, 'holdMs', hold_seconds * 1000::float8,
      'heldHistory', (SELECT held_history FROM open), 'paidHistory', (SELECT paid_history FROM open),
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
    key: attempt.idempotencyKey,
    nonce: attempt.answer?.nonce,
    lines: attempt.lines,
    units: attempt.units,
    total: attempt.total,
    terms: attempt.termsVersion,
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

  const admitted = new Set(reply.admitted);
  const orders = attempts.map((attempt, n) => {
    if (!admitted.has(n)) return undefined;
    const isPaid = attempt.paysFromWallet || attempt.total === 0;
    return Object.assign(new Order(), {
      id: entries[n]?.id as string,
      version: 1,
      saleId,
      buyerId: attempt.buyerId,
      idempotencyKey: attempt.idempotencyKey,
      lines: withNetQuantities(attempt.lines, []),
      total: attempt.total,
      currency: attempt.currency,
      status: isPaid ? 'PAID' : 'HELD',
      paidFromWallet: attempt.paysFromWallet,
      createdAt: reply.nowMs,
      updatedAt: reply.nowMs,
      payBy: isPaid ? null : reply.nowMs + reply.holdMs,
      fulfilledAt: null,
      payments: [],
      refunds: [],
      history: isPaid ? reply.paidHistory : reply.heldHistory,
    } satisfies Order);
  });
  return { orders, stock: reply.stock, balances: reply.balances };
}
