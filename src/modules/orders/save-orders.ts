import { timeOf } from '../../infra/postgres/clock.js';
import { PREPARED, type Tx } from '../../infra/postgres/database.js';
import { publishChangesOf } from './order-events.js';
import type { StoredOrder } from './stored-order.js';

export interface Revision {
  before: StoredOrder;
  after: StoredOrder;
}

/** Writes changed orders, their payments and their events. Each must still be at the version that was read. */
export async function saveOrders(tx: Tx, revisions: Revision[]): Promise<void> {
  if (revisions.length === 0) return;
  const changes = revisions.map(({ before, after }) => ({
    id: after.id,
    old_version: before.version,
    version: after.version,
    status: after.status,
    updated_ms: after.updatedAt,
    pay_by_ms: after.payBy,
    fulfilled_ms: after.fulfilledAt,
    extended_ms: after.extendedMs,
    extensions: after.extensions,
    paid_from_wallet: after.paidFromWallet,
    address: after.address,
    refunds: after.refunds,
    new_history: after.history.slice(before.history.length),
  }));
  const payments = revisions.flatMap(({ before, after }) =>
    after.payments
      .filter((payment) => !before.payments.includes(payment))
      .map((payment) => ({ ...payment, orderId: after.id })),
  );
  const [{ saved }] = await tx.$queryRaw<[{ saved: number }]>`${PREPARED}
    WITH changed AS (
      UPDATE orders o SET version = c.version, status = c.status, updated_at = ${timeOf('c.updated_ms')},
        pay_by = ${timeOf('c.pay_by_ms')}, fulfilled_at = ${timeOf('c.fulfilled_ms')}, extended_ms = c.extended_ms,
        paid_from_wallet = c.paid_from_wallet, address = c.address, refunds = c.refunds,
        extensions = c.extensions, history = o.history || c.new_history
      FROM jsonb_to_recordset(${JSON.stringify(changes)}::jsonb) c(
        id uuid, old_version int, version int, status order_status, updated_ms float8, pay_by_ms float8,
        fulfilled_ms float8, extended_ms int, paid_from_wallet boolean, address jsonb, refunds jsonb,
        extensions jsonb, new_history jsonb)
      WHERE o.id = c.id AND o.version = c.old_version
      RETURNING o.id, o.sale_id, o.buyer_id, c.new_history),
    recorded AS (
      INSERT INTO payments (id, order_id, reference, currency, amount, extra_amount, outcome, reason, received_at, settled_at)
      SELECT id, "orderId", reference, currency, amount, "extraAmount", outcome, reason,
        ${timeOf('"receivedAt"')}, ${timeOf('"settledAt"')}
      FROM json_to_recordset(${JSON.stringify(payments)}::json) p(
        id uuid, "orderId" uuid, reference text, currency text, amount bigint, "extraAmount" bigint,
        outcome payment_outcome, reason text, "receivedAt" float8, "settledAt" float8)
      ON CONFLICT (id) DO UPDATE SET settled_at = excluded.settled_at)
    SELECT (SELECT count(*)::int FROM changed) AS saved FROM ${publishChangesOf('changed')}`;
  if (saved !== changes.length) throw new Error("An order was changed without its sale's lock.");
}
