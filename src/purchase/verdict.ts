import type { LineEntry } from '../admission/line/entries.js';
import { Refusal } from '../api/refusal.js';
import { READ_LIFETIME_MS } from '../catalog/read-cache.js';
import { deadlineClockMs, phaseOf, type SaleState } from '../catalog/records.js';
import { allowanceUsedBy } from '../orders/footprint.js';
import type { Order } from '../orders/order-types.js';
import type { StoredOrder } from '../orders/stored-order.js';
import { type Line, sameLines, shortageOf } from '../stock/stock.js';
import type { Attempt } from './attempt.js';

/** What Postgres says of a sale and one buyer. */
export interface Standing {
  sale: SaleState;
  orders: StoredOrder[];
  /** Over all of the person's accounts. */
  personsUnits: number;
  /** For an attempt with a turn. */
  entry?: LineEntry;
  nowMs: number;
}

/** What an earlier order under the attempt's key makes of it. This outranks every other refusal. */
export function replayOf(
  attempt: { idempotencyKey: string; lines: Line[] },
  orders: Order[],
): Order | Refusal | undefined {
  const earlier = orders.find((order) => order.idempotencyKey === attempt.idempotencyKey);
  return earlier && (sameLines(earlier.lines, attempt.lines) ? earlier : new Refusal('KEY_REUSED'));
}

/** The final answer to an attempt that did not commit, or nothing if it deserves another try. */
export function verdictOn(
  attempt: Attempt,
  { sale, orders, personsUnits, entry, nowMs }: Standing,
): Order | Refusal | undefined {
  const replay = replayOf(attempt, orders);
  if (replay) return replay;
  if (phaseOf(sale, nowMs) !== 'OPEN') return new Refusal('NOT_OPEN');
  // Edited in the last moment before the opening: the attempt was priced from the old terms.
  if (sale.termsVersion !== attempt.termsVersion) return new Refusal('UNAVAILABLE', READ_LIFETIME_MS);
  if (
    attempt.turn &&
    (entry?.turn !== attempt.turn || (entry.turnEndsAtMs ?? 0) <= deadlineClockMs(sale, nowMs))
  )
    return new Refusal('INVALID_TOKEN', undefined, 'The turn has been used, missed or given up.');
  const buyersUnits = orders.reduce((units, order) => units + allowanceUsedBy(order), 0);
  if (Math.max(buyersUnits, personsUnits) + attempt.units > sale.limitPerBuyer)
    return new Refusal('LIMIT_REACHED');
  const shortage = !attempt.turn && shortageOf(sale.stock, attempt.lines);
  if (shortage) return new Refusal(shortage);
  const nonce = attempt.answer?.nonce;
  if (nonce && orders.some((order) => order.challengeNonce === nonce))
    return new Refusal('INVALID_CHALLENGE');
  return undefined;
}
