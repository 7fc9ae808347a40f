import type { Tx } from '../../infra/postgres/database.js';
import { maskKey, readBuyersOrders } from '../orders/index.js';
import { ALIAS_PREFIX } from './alias.js';

/** Masks those of the shop's keys and references on the alias's orders that contain the buyer's id. */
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

/** Moves a buyer's orders in some locked sales to an alias, with everything else that those orders left behind. */
export async function renameOrders(tx: Tx, buyerId: string, saleIds: string[], alias: string): Promise<void> {
  // The key goes too: the buyer's browser chose it, and it could be anything.
  await tx.$executeRaw`
    UPDATE orders SET buyer_id = ${alias}, idempotency_key = id
    WHERE buyer_id = ${buyerId} AND sale_id = ANY (${saleIds}::uuid[])`;
  await tx.holding.updateMany({ where: { buyerId, saleId: { in: saleIds } }, data: { buyerId: alias } });
  // The person's digest could be matched against guesses. Their other accounts move with it, so the counts stay whole.
  await tx.$executeRaw`
    WITH persons AS MATERIALIZED (
      SELECT sale_id, person_id, ${ALIAS_PREFIX} || gen_random_uuid() AS alias FROM orders
      WHERE buyer_id = ${alias} AND person_id IS NOT NULL GROUP BY sale_id, person_id),
    renamed AS (UPDATE holdings h SET buyer_id = p.alias FROM persons p WHERE h.sale_id = p.sale_id AND h.buyer_id = p.person_id)
    UPDATE orders o SET person_id = p.alias FROM persons p WHERE o.sale_id = p.sale_id AND o.person_id = p.person_id`;
  await maskKeys(tx, buyerId, alias);
  await renameInOutbox(tx, buyerId, alias);
}
