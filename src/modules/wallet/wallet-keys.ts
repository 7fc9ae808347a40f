import { PREPARED, Prisma, type Tx } from '../../infra/postgres/database.js';
import type { WalletId } from './balances.js';

/** The digest of the columns `currency`, `buyer_id` and `key` of a row named `k`. */
const DIGEST = Prisma.sql`sha256(convert_to(jsonb_build_array(k.currency, k.buyer_id, k.key)::text, 'UTF8'))`;

/** For a row named `k` (currency, buyer_id, key): the amount posted with that key before an erasure, or null. */
export const ERASED_AMOUNT = Prisma.sql`
  CASE WHEN EXISTS (SELECT FROM erased_keys) THEN (SELECT amount FROM erased_keys WHERE digest = ${DIGEST}) END`;

/** The amount ever posted with the key of `k`. `walletId` must not be null, or this scans the key in every wallet. */
export const earlierAmount = (walletId: Prisma.Sql): Prisma.Sql => Prisma.sql`coalesce(
  -- Written so that the planner must use the index by key, because a busy wallet has very many entries.
  (SELECT CASE WHEN idempotency_key = k.key AND wallet_id = ${walletId} THEN amount END FROM ledger
    WHERE (idempotency_key, wallet_id) >= (k.key, ${walletId}) ORDER BY idempotency_key, wallet_id LIMIT 1),
  ${ERASED_AMOUNT})`;

type Keyed = WalletId & { idempotencyKey: string };

/** Rows named `k`, numbered by `n`. */
export function keyRows(changes: Keyed[]): Prisma.Sql {
  const keys = changes.map(({ buyerId, currency, idempotencyKey }, n) => ({
    n,
    buyer_id: buyerId,
    currency,
    key: idempotencyKey,
  }));
  return Prisma.sql`json_to_recordset(${JSON.stringify(keys)}::json) k(n int, buyer_id text, currency text, key text)`;
}

/** For each change, the amount that was already posted with its idempotency key, or null. */
export async function readEarlierAmounts(tx: Tx, changes: Keyed[]): Promise<(number | null)[]> {
  const [{ amounts }] = await tx.$queryRaw<[{ amounts: (number | null)[] }]>`${PREPARED}
    SELECT json_agg(${earlierAmount(Prisma.sql`coalesce(w.id, 0)`)} ORDER BY n) AS amounts
    FROM ${keyRows(changes)}
      LEFT JOIN LATERAL (SELECT id FROM wallets WHERE buyer_id = k.buyer_id AND currency = k.currency LIMIT 1) w ON true`;
  return amounts;
}

/**
 * Moves locked wallets to an alias, and removes the keys that contain the old id from their ledgers.
 * A digest of every key is kept, so retries under the old id are still recognised. A digest does not reveal the id.
 */
export async function renameWallets(tx: Tx, walletIds: bigint[], alias: string): Promise<void> {
  await tx.$executeRaw`
    WITH k AS MATERIALIZED (
      SELECT l.wallet_id, l.seq, w.currency, w.buyer_id, l.idempotency_key AS key, l.amount
      FROM wallets w JOIN ledger l ON l.wallet_id = w.id
      WHERE w.id = ANY (${walletIds}::bigint[]) AND l.idempotency_key IS NOT NULL),
    digests AS (INSERT INTO erased_keys SELECT ${DIGEST}, amount FROM k),
    removed AS (
      UPDATE ledger l SET idempotency_key = NULL FROM k
      WHERE l.wallet_id = k.wallet_id AND l.seq = k.seq AND strpos(k.key, k.buyer_id) > 0)
    UPDATE wallets SET buyer_id = ${alias} WHERE id = ANY (${walletIds}::bigint[])`;
}
