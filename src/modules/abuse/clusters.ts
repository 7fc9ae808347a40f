import { notFound } from '../../api/errors.js';
import { type Db, Prisma } from '../../infra/postgres/database.js';
import type { Cluster, ClusterKind } from './abuse-types.js';

/** No person can read and answer a question faster. */
const FAST_MS = 700;
/** The answer times of real people vary far more than this. */
const REGULAR_MS = 50;
const MANY_ACCOUNTS: Record<ClusterKind, number> = {
  BUYER: 2,
  ADDRESS: 10,
  NETWORK: 30,
  DELIVERY_ADDRESS: 3,
};
const MAX_CANDIDATES = 5000;
const MAX_SCORE = 100;

interface Candidate {
  kind: ClusterKind;
  key: string;
  accounts: number;
  addresses: number;
  answers: number;
  wrong: number;
  timed: number;
  fast: number;
  scatterMs: number | null;
  orders: number;
  abandoned: number;
  buyerIds: string[];
}

/** An order whose buyer let it expire or cancelled it, and did not pay for it later. */
const IS_ABANDONED = Prisma.sql`status IN ('EXPIRED', 'CANCELLED') AND (
  history @> '[{"event": "ORDER_EXPIRED"}]' OR history @> '[{"event": "ORDER_CANCELLED", "actor": "BUYER"}]')`;

/**
 * A CTE named `members`: each abuse signal and order of a sale, once for every cluster that it belongs to.
 * Each buyer with orders has one extra row. Only that row has `orders` and `abandoned`.
 */
const membersOf = (saleId: string): Prisma.Sql => Prisma.sql`
  seen AS (
    -- A retry repeats an answer. Only the first attempt shows how long the answer took.
    SELECT DISTINCT ON ("buyerId", line, nonce, "isWrong" IS TRUE) e.*
    FROM sightings, json_to_recordset(entries) e(
      "buyerId" text, line text, network text, nonce text, "isWrong" boolean, "thinkMs" float8, "lateMs" float8)
    WHERE sale_id = ${saleId}::uuid ORDER BY "buyerId", line, nonce, "isWrong" IS TRUE, "thinkMs"),
  members AS (
    SELECT kind, key, "buyerId" AS buyer_id, line, nonce, "isWrong" AS is_wrong, "thinkMs" AS think_ms, "lateMs" AS late_ms,
      NULL::bigint AS orders, NULL::bigint AS abandoned
    FROM seen, LATERAL (VALUES ('BUYER', "buyerId"), ('ADDRESS', line), ('NETWORK', network)) clusters(kind, key)
    WHERE key IS NOT NULL
    UNION ALL
    -- The deployment's id is a secret salt, so an API key that may not read addresses cannot guess them from the digest.
    SELECT 'DELIVERY_ADDRESS', md5((SELECT id::text FROM deployment) || sale_id || regexp_replace(lower(normalize(concat(address ->> 'country', address ->> 'city', address ->> 'line1', address ->> 'line2'), NFKC)), '[[:space:][:punct:]]', '', 'g')),
      buyer_id, NULL, NULL, NULL, NULL, NULL, NULL, NULL
    FROM orders WHERE sale_id = ${saleId}::uuid AND address IS NOT NULL
    UNION ALL
    SELECT 'BUYER', buyer_id, buyer_id, NULL, NULL, NULL, NULL, NULL, count(*), count(*) FILTER (WHERE ${IS_ABANDONED})
    FROM orders WHERE sale_id = ${saleId}::uuid GROUP BY buyer_id)`;

function reasonsOf(candidate: Candidate): [points: number, reason: string][] {
  const { kind, accounts, answers, wrong, timed, fast, scatterMs, orders, abandoned } = candidate;
  const shared = kind === 'DELIVERY_ADDRESS' ? 'delivery address' : kind.toLowerCase();
  const signs: [applies: boolean, points: number, reason: string][] = [
    // Honest buyers often share a network address, as in an office, but rarely a delivery address.
    [
      accounts >= MANY_ACCOUNTS[kind],
      kind === 'DELIVERY_ADDRESS' ? 40 : 10,
      `${accounts} accounts share this ${shared}.`,
    ],
    [abandoned >= 3 && abandoned >= orders / 2, 30, `${abandoned} of ${orders} orders were abandoned.`],
    [wrong >= 3 && wrong >= answers / 2, 20, `${wrong} of ${answers} answers were wrong.`],
    [fast >= 2 && fast >= timed / 2, 35, `${fast} of ${timed} answers came within ${FAST_MS} ms.`],
    [
      timed >= 8 && (scatterMs ?? REGULAR_MS) < REGULAR_MS,
      35,
      `The timing of ${timed} answers differed by only about ${Math.round(scatterMs ?? 0)} ms.`,
    ],
  ];
  return signs.filter(([applies]) => applies).map(([, points, reason]) => [points, reason]);
}

/** The groups of accounts in a sale that one person seems to control, the most suspect first. */
export async function flagClusters(db: Db, saleId: string, first: number): Promise<Cluster[]> {
  const candidates = await db.$queryRaw<Candidate[]>`
    WITH ${membersOf(saleId)},
    -- Copies each buyer's counts to all their rows. Windows, because stale statistics make a join a nested loop.
    counted AS (
      SELECT *, max(orders) OVER buyer AS buyers_orders, max(abandoned) OVER buyer AS buyers_abandoned,
        row_number() OVER (PARTITION BY buyer_id, kind, key) = 1 AS is_first
      FROM members WINDOW buyer AS (PARTITION BY buyer_id))
    SELECT * FROM (
      SELECT kind, key, count(DISTINCT buyer_id)::int AS accounts, count(DISTINCT line)::int AS addresses, count(nonce)::int AS answers,
        (count(*) FILTER (WHERE is_wrong))::int AS wrong, count(think_ms)::int AS timed,
        (count(*) FILTER (WHERE think_ms < ${FAST_MS}))::int AS fast,
        coalesce(sum(buyers_orders) FILTER (WHERE is_first), 0)::int AS orders,
        coalesce(sum(buyers_abandoned) FILTER (WHERE is_first), 0)::int AS abandoned,
        least(stddev(think_ms), stddev(late_ms)) AS "scatterMs", (array_agg(DISTINCT buyer_id))[:100] AS "buyerIds"
      FROM counted GROUP BY kind, key HAVING count(*) FILTER (WHERE orders IS NULL) > 1 OR sum(abandoned) > 1) clusters
    WHERE (kind <> 'NETWORK' OR addresses > 1) AND (kind = 'BUYER' OR accounts > 1)
    ORDER BY accounts + wrong + fast + abandoned DESC LIMIT ${MAX_CANDIDATES}`;
  return candidates
    .map((candidate) => {
      const reasons = reasonsOf(candidate);
      const total = reasons.reduce((sum, [points]) => sum + points, 0);
      return {
        ...candidate,
        score: Math.min(total, MAX_SCORE),
        reasons: reasons.map(([, reason]) => reason),
      };
    })
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score || b.accounts - a.accounts)
    .slice(0, first);
}

export async function heldOrdersOf(
  db: Db,
  saleId: string,
  kind: ClusterKind,
  key: string,
): Promise<string[]> {
  const [{ exists, orderIds }] = await db.$queryRaw<[{ exists: boolean; orderIds: string[] | null }]>`
    WITH ${membersOf(saleId)}, cluster AS MATERIALIZED (SELECT buyer_id FROM members WHERE kind = ${kind} AND key = ${key})
    SELECT EXISTS (SELECT FROM cluster), json_agg(id) AS "orderIds" FROM orders
    WHERE sale_id = ${saleId}::uuid AND status = 'HELD' AND (buyer_id IN (SELECT buyer_id FROM cluster)) IS TRUE`;
  if (!exists) throw notFound('key', 'cluster of that kind in this sale');
  return orderIds ?? [];
}
