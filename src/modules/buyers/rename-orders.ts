import type { Tx } from '../../infra/postgres/database.js';
import { renameHolder } from '../inventory/index.js';
import { maskKey, readBuyersOrders } from '../orders/index.js';
import { newAlias } from './alias.js';

/** In the alias's orders, masks each idempotency key and payment reference that contains the buyer's id. */
async function maskKeys(tx: Tx, buyerId: string, alias: string): Promise<void> {
  const masked = (key: string): string => (key.includes(buyerId) ? maskKey(key) : key);
  const [orders = []] = await readBuyersOrders(tx, [{ buyerId: alias }]);
  const orderKeys = orders.map(({ id, refunds, extensions }) => ({
    id,
    refunds: refunds.map((refund) => ({ ...refund, idempotencyKey: masked(refund.idempotencyKey) })),
    extensions: extensions.map((extension) => ({ ...extension, key: masked(extension.key) })),
  }));
  const references = orders.flatMap(({ payments }) =>
    payments.map(({ id, reference }) => ({ id, reference: masked(reference) })),
  );
  await tx.$executeRaw`
    WITH masked_references AS (
      UPDATE payments p SET reference = m.reference
      FROM json_to_recordset(${JSON.stringify(references)}::json) m(id uuid, reference text) WHERE p.id = m.id)
    UPDATE orders o SET refunds = m.refunds, extensions = m.extensions
    FROM jsonb_to_recordset(${JSON.stringify(orderKeys)}::jsonb) m(id uuid, refunds jsonb, extensions jsonb) WHERE o.id = m.id`;
}

/** Events that still wait in the outbox name the buyer of each order. */
async function renameInOutbox(tx: Tx, buyerId: string, alias: string): Promise<void> {
  await tx.$executeRaw`
    UPDATE outbox SET events = (
      SELECT json_agg(CASE WHEN event -> 'buyerIds' IS NULL THEN event ELSE jsonb_set(event, '{buyerIds}', to_jsonb(
        array_replace(ARRAY(SELECT jsonb_array_elements_text(event -> 'buyerIds')), ${buyerId}::text, ${alias}::text))) END)
      FROM jsonb_array_elements(events::jsonb) event)
    WHERE strpos(events::text, to_json(${buyerId}::text)::text) > 0`;
}

/** Moves a buyer's orders and related rows to an alias. The caller holds the locks of the sales. */
export async function renameOrders(tx: Tx, buyerId: string, saleIds: string[], alias: string): Promise<void> {
  // The idempotency key is replaced too: the buyer's browser chose it, so it could contain personal data.
  await tx.$executeRaw`
    UPDATE orders SET buyer_id = ${alias}, idempotency_key = id
    WHERE buyer_id = ${buyerId} AND sale_id = ANY (${saleIds}::uuid[])`;
  for (const saleId of saleIds) await renameHolder(tx, saleId, buyerId, alias);
  // A person's digest could be matched against guesses. Their other accounts get the same alias, so counts stay right.
  const where = { buyerId: alias, personId: { not: null } };
  for (const { saleId, personId } of await tx.order.groupBy({ by: ['saleId', 'personId'], where })) {
    const personAlias = newAlias();
    await renameHolder(tx, saleId, personId as string, personAlias);
    await tx.order.updateMany({ where: { saleId, personId }, data: { personId: personAlias } });
  }
  await maskKeys(tx, buyerId, alias);
  await renameInOutbox(tx, buyerId, alias);
}
