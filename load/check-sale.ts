import { queryOnce } from './nodes.js';

/** Recounts a sale from its rows, and names each way in which it differs from what buyers were told. */
export async function checkSale(
  databaseUrl: string,
  saleId: string,
  acknowledgedIds: string[],
): Promise<string[]> {
  const problems = await queryOnce<{ problem: string }>(
    databaseUrl,
    `WITH lines AS (
       SELECT o.buyer_id, l."itemId" AS item_id, l.quantity
       FROM orders o, jsonb_to_recordset(o.lines) l("itemId" uuid, quantity int) WHERE o.sale_id = $1),
     items AS (
       SELECT sku, stock, held + sold AS counted, (SELECT coalesce(sum(quantity), 0) FROM lines WHERE item_id = id) AS ordered
       FROM sale_items WHERE sale_id = $1)
     SELECT format('%s is oversold: %s ordered of %s', sku, ordered, stock) AS problem FROM items WHERE ordered > stock
     UNION ALL
     SELECT format('%s counts %s units, but its orders have %s', sku, counted, ordered) FROM items WHERE counted <> ordered
     UNION ALL
     SELECT format('%s is over the limit', buyer_id) FROM lines GROUP BY buyer_id
       HAVING sum(quantity) > (SELECT limit_per_buyer FROM sales WHERE id = $1)
     UNION ALL
     SELECT format('acknowledged order %s is missing', id)
       FROM (SELECT unnest($2::uuid[]) AS id EXCEPT SELECT id FROM orders WHERE sale_id = $1) missing
     UNION ALL
     SELECT format('order %s was never acknowledged', id)
       FROM (SELECT id FROM orders WHERE sale_id = $1 EXCEPT SELECT unnest($2::uuid[])) unknown`,
    [saleId, acknowledgedIds],
  );
  return problems.map(({ problem }) => problem);
}
