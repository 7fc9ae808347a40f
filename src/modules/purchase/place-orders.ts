import { randomUUID } from 'node:crypto';
import { Refusal, type RefusalCode } from '../../api/refusal.js';
import { type Db, PREPARED } from '../../infra/postgres/database.js';
import { sqlArray, sqlName } from '../../infra/postgres/sql-functions.js';
import type { Stock } from '../catalog/index.js';
import { shortageOf } from '../inventory/index.js';
import { type HistoryEntry, Order, withNetQuantities } from '../orders/index.js';
import type { Balance } from '../wallet/index.js';
import type { Attempt } from './attempt.js';

/** Why Postgres did not accept an attempt: for good, for the moment, or because its key has an order already. */
export type Rejection = Refusal | 'wait' | 'repeat';

/** From `refusal` in check-purchases.sql. */
interface SqlRefusal {
  code: RefusalCode | 'REPEAT' | 'OUT_OF_STOCK' | 'WAIT';
  message?: string;
  retryAfterMs?: number;
}

interface Checked {
  verdicts: (SqlRefusal | null)[];
  stock: Stock;
}

interface Placed extends Checked {
  balances: Balance[];
  nowMs: number;
  holdSeconds: number;
  histories: Record<'HELD' | 'PAID', HistoryEntry[]>;
}

/** A `purchase_attempt` of check-purchases.sql. */
const toRow = (attempt: Attempt, n: number, orderId?: string): object => ({
  n,
  order_id: orderId,
  buyer_id: attempt.buyerId,
  person_id: attempt.personId,
  idempotency_key: attempt.idempotencyKey,
  challenge_nonce: attempt.challengeNonce,
  turn: attempt.turn,
  lines: attempt.price.lines,
  units: attempt.price.units,
  total: attempt.price.total,
  status: attempt.price.status,
  terms_version: attempt.sale.termsVersion,
  deadline_ms: attempt.deadlineMs,
});

function rejectionOf({ price }: Attempt, n: number, { verdicts, stock }: Checked): Rejection | undefined {
  const verdict = verdicts[n];
  if (!verdict) return undefined;
  const { code, retryAfterMs, message } = verdict;
  if (code === 'REPEAT') return 'repeat';
  if (code === 'WAIT') return 'wait';
  if (code !== 'OUT_OF_STOCK') return new Refusal(code, retryAfterMs, message);
  const shortage = shortageOf(stock, price.lines);
  return shortage ? new Refusal(shortage) : 'wait';
}

function orderOf({ sale, buyerId, idempotencyKey, price }: Attempt, id: string, placed: Placed): Order {
  const { nowMs, holdSeconds, histories } = placed;
  return Object.assign(new Order(), {
    id,
    version: 1,
    saleId: sale.id,
    buyerId,
    idempotencyKey,
    lines: withNetQuantities(price.lines, []),
    total: price.total,
    currency: sale.currency,
    status: price.status,
    paidFromWallet: sale.checkout === 'PAY_FROM_WALLET',
    createdAt: nowMs,
    updatedAt: nowMs,
    payBy: price.status === 'HELD' ? nowMs + holdSeconds * 1000 : null,
    fulfilledAt: null,
    payments: [],
    refunds: [],
    history: histories[price.status],
  } satisfies Order);
}

/** Commits a batch that has each buyer and each person once. `balances` are of the wallets that it looked at. */
export async function placeOrders(
  db: Db,
  saleId: string,
  attempts: Attempt[],
): Promise<{ outcomes: (Order | Rejection)[]; stock: Stock; balances: Balance[] }> {
  const ids = attempts.map(() => randomUUID());
  const batch = sqlArray(
    'purchase_attempt',
    attempts.map((attempt, n) => toRow(attempt, n, ids[n])),
  );
  const [{ placed }] = await db.$queryRaw<[{ placed: Placed }]>`${PREPARED}
    SELECT ${sqlName('place_orders')}(${saleId}::uuid, ${batch}) AS placed`;
  const outcomes = attempts.map(
    (attempt, n) => rejectionOf(attempt, n, placed) ?? orderOf(attempt, ids[n] as string, placed),
  );
  return { outcomes, stock: placed.stock, balances: placed.balances };
}

/** Applies the same rules, but takes no lock and writes nothing. An attempt that breaks none has no rejection. */
export async function checkPurchases(
  db: Db,
  saleId: string,
  attempts: Attempt[],
): Promise<{ rejections: (Rejection | undefined)[]; stock: Stock }> {
  const batch = sqlArray(
    'purchase_attempt',
    attempts.map((attempt, n) => toRow(attempt, n)),
  );
  const [checked] = await db.$queryRaw<[Checked]>`${PREPARED}
    SELECT ${sqlName('stock_json')}(id) AS stock,
      to_json(${sqlName('check_purchases')}(sales, clock_timestamp(), ${batch}, false)) AS verdicts
    FROM sales WHERE id = ${saleId}::uuid`;
  return { rejections: attempts.map((attempt, n) => rejectionOf(attempt, n, checked)), stock: checked.stock };
}
