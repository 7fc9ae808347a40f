// Each check is one statement and so reads one snapshot: even in a rush, it never sees half of a change. The checks
// repeat the rules in SQL on purpose, so that they cannot share a mistake with the code that they check.
// A message is inside a CASE wherever there is a row for each order, so that it is built only for a problem.
import { type Db, Prisma } from '../../infra/postgres/database.js';

/** Further problems of the same kind are only counted. */
const MAX_NAMED = 100;

async function problemsOf(db: Db, query: Prisma.Sql): Promise<string[]> {
  const rows = await db.$queryRaw<{ problem: string; total: number }[]>`
    SELECT problem, (count(*) OVER ())::int AS total FROM (${query}) found(problem) ORDER BY problem LIMIT ${MAX_NAMED}`;
  const unnamed = (rows[0]?.total ?? 0) - rows.length;
  return [...rows.map((row) => row.problem), ...(unnamed > 0 ? [`…and ${unnamed} more like these.`] : [])];
}

const linesOf = (saleId: string): Prisma.Sql => Prisma.sql`
  SELECT o.buyer_id, o.person_id, o.status, l."itemId" AS item_id, l.quantity, coalesce(r.refunded, 0) AS refunded, coalesce(r.restocked, 0) AS restocked
  FROM orders o CROSS JOIN jsonb_to_recordset(o.lines) l("itemId" uuid, quantity int)
  LEFT JOIN LATERAL (
    SELECT sum(rl.quantity) AS refunded, sum(rl.quantity) FILTER (WHERE f.restocked) AS restocked
    FROM jsonb_to_recordset(o.refunds) f(lines jsonb, restocked boolean), jsonb_to_recordset(f.lines) rl("itemId" uuid, quantity int)
    WHERE o.refunds <> '[]' AND rl."itemId" = l."itemId") r ON true
  WHERE o.sale_id = ${saleId}::uuid`;

const itemProblems = (saleId: string): Prisma.Sql => Prisma.sql`
  SELECT format('Item %s of sale %s %s.', i.sku, i.sale_id, fault)
  FROM item_counts i LEFT JOIN (
    SELECT item_id, sum(quantity) FILTER (WHERE status = 'HELD') AS held,
      sum(quantity - restocked) FILTER (WHERE status IN ('PAID', 'REFUNDED')) AS sold
    FROM (${linesOf(saleId)}) lines GROUP BY item_id) ordered ON ordered.item_id = i.id,
  LATERAL (
    SELECT coalesce(sum(l.quantity), 0) AS units FROM line_entries e, jsonb_to_recordset(e.lines) l("itemId" uuid, quantity int)
    WHERE e.sale_id = i.sale_id AND e.turn_ends_at IS NOT NULL AND l."itemId" = i.id) in_turns,
  LATERAL (SELECT coalesce(ordered.held, 0) + in_turns.units AS held, coalesce(ordered.sold, 0) AS sold) o,
  LATERAL (VALUES
    (i.held <> o.held, format('counts %s held, but its orders%s hold %s', i.held, CASE WHEN in_turns.units > 0 THEN ' and turns' END, o.held)),
    (i.sold <> o.sold, format('counts %s sold, but its orders bought %s', i.sold, o.sold)),
    (o.held + o.sold > i.stock, format('is oversold: %s ordered of %s', o.held + o.sold, i.stock))) checks(fails, fault)
  WHERE i.sale_id = ${saleId}::uuid AND fails`;

const limitProblems = (saleId: string): Prisma.Sql => Prisma.sql`
  SELECT format('Buyer %s in sale %s %s.', buyer_id, s.id, fault)
  FROM sales s, (
    SELECT buyer_id, sum(counted) AS counted, sum(ordered) AS ordered FROM (
      SELECT buyer_id, units AS counted, 0 AS ordered FROM holdings WHERE sale_id = ${saleId}::uuid
      UNION ALL
      SELECT holder, 0, quantity - refunded FROM (${linesOf(saleId)}) lines, LATERAL (VALUES (buyer_id), (person_id)) holders(holder)
      WHERE holder IS NOT NULL AND status IN ('HELD', 'PAID')) both_sides
    GROUP BY buyer_id) b,
  LATERAL (SELECT unnest(array_remove(ARRAY[
    CASE WHEN counted <> ordered THEN 'is counted with ' || counted || ' units, but has ordered ' || ordered END,
    CASE WHEN ordered > s.limit_per_buyer THEN 'has ' || ordered || ' units, over the limit of ' || s.limit_per_buyer END
  ], NULL))) checks(fault)
  WHERE s.id = ${saleId}::uuid`;

// `sums` depends only on an order's lines and refunds. Most orders have the same few, so Postgres can reuse its result.
const moneyProblems = (saleId: string): Prisma.Sql => Prisma.sql`
  SELECT format('Order %s %s.', o.id, fault) FROM orders o,
  LATERAL (
    SELECT sum(l.quantity) AS units, sum(l.quantity::numeric * l."unitPrice") AS priced,
      coalesce(sum(r.units), 0) AS refunded_units, coalesce(sum(r.units::numeric * l."unitPrice"), 0) AS refunds_priced,
      (SELECT coalesce(sum(amount), 0) FROM jsonb_to_recordset(o.refunds) f(amount bigint) WHERE o.refunds <> '[]') AS refunded
    FROM jsonb_to_recordset(o.lines) l("itemId" uuid, quantity int, "unitPrice" bigint), LATERAL (
      SELECT sum(rl.quantity) AS units
      FROM jsonb_to_recordset(o.refunds) f(lines jsonb), jsonb_to_recordset(f.lines) rl("itemId" uuid, quantity int)
      WHERE o.refunds <> '[]' AND rl."itemId" = l."itemId") r) sums,
  LATERAL (
    SELECT coalesce(sum(amount) FILTER (WHERE outcome = 'APPLIED'), 0) AS by_provider,
      coalesce(sum(amount) FILTER (WHERE reason = 'WALLET_ERASED'), 0) AS refunded_outside
    FROM payments WHERE order_id = o.id) p,
  LATERAL (
    SELECT coalesce(-sum(amount), 0) AS by_wallet FROM ledger l
    WHERE order_id = o.id AND (SELECT buyer_id = o.buyer_id AND currency = o.currency FROM wallets WHERE id = l.wallet_id)) w,
  LATERAL (SELECT
    CASE WHEN status IN ('PAID', 'REFUNDED') AND NOT paid_from_wallet THEN total ELSE 0 END AS by_provider,
    CASE WHEN status IN ('PAID', 'REFUNDED') AND paid_from_wallet THEN total - refunded + refunded_outside ELSE 0 END AS by_wallet) due,
  LATERAL (SELECT unnest(array_remove(ARRAY[
    CASE WHEN total <> priced THEN 'has a total of ' || total || ', but its lines come to ' || priced END,
    CASE WHEN refunded <> refunds_priced THEN 'has refunds of ' || refunded || ', for units that cost ' || refunds_priced END,
    CASE WHEN refunded_units > units OR (refunded_units = units) <> (status = 'REFUNDED')
      THEN 'is ' || status || ' with ' || refunded_units || ' of its ' || units || ' units refunded' END,
    CASE WHEN p.by_provider <> due.by_provider THEN 'has applied payments of ' || p.by_provider || ', not ' || due.by_provider END,
    CASE WHEN w.by_wallet <> due.by_wallet THEN 'has cost the wallet ' || w.by_wallet || ', not ' || due.by_wallet END
  ], NULL))) checks(fault)
  WHERE o.sale_id = ${saleId}::uuid`;

const walletProblems = (currency: string | null): Prisma.Sql => Prisma.sql`
  SELECT format('The %s wallet of %s %s.', currency, buyer_id, fault)
  FROM wallets w LEFT JOIN (
    SELECT wallet_id, sum(amount) AS total, count(*) AS entries, min(seq) FILTER (WHERE running <> balance_after) AS first_wrong
    FROM (SELECT *, sum(amount) OVER (PARTITION BY wallet_id ORDER BY seq) AS running FROM ledger) e
    GROUP BY wallet_id) l ON l.wallet_id = w.id,
  LATERAL (VALUES
    (balance <> coalesce(total, 0), 'has a balance of ' || balance || ', but its ledger adds up to ' || coalesce(total, 0)),
    (last_seq <> coalesce(entries, 0), 'counts ' || last_seq || ' ledger entries, but has ' || coalesce(entries, 0)),
    (first_wrong IS NOT NULL, 'records a wrong balance from entry ' || first_wrong)) checks(fails, fault)
  WHERE currency = coalesce(${currency}, currency) AND fails`;

export async function recountSale(db: Db, saleId: string): Promise<string[]> {
  const problems: string[] = [];
  for (const check of [itemProblems, limitProblems, moneyProblems])
    problems.push(...(await problemsOf(db, check(saleId))));
  return problems;
}

/** In one currency, or in all. */
export const recountWallets = (db: Db, currency: string | null): Promise<string[]> =>
  problemsOf(db, walletProblems(currency));
