import { queryOnce } from './nodes.js';

/** Names each way in which a sale's orders differ from those that buyers were told of. */
export async function compareOrders(
  databaseUrl: string,
  saleId: string,
  acknowledgedIds: string[],
): Promise<string[]> {
  const rows = await queryOnce<{ id: string }>(databaseUrl, 'SELECT id FROM orders WHERE sale_id = $1', [
    saleId,
  ]);
  const [stored, acknowledged] = [new Set(rows.map((row) => row.id)), new Set(acknowledgedIds)];
  return [
    ...acknowledgedIds.filter((id) => !stored.has(id)).map((id) => `Acknowledged order ${id} is missing.`),
    ...[...stored].filter((id) => !acknowledged.has(id)).map((id) => `Order ${id} was never acknowledged.`),
  ];
}
