import { notFound } from '../../api/errors.js';
import { isId } from '../../api/input.js';
import type { Page, PageRequest } from '../../api/paging.js';
import { msOf } from '../../infra/postgres/clock.js';
import { PREPARED, Prisma, type Tx } from '../../infra/postgres/database.js';
import { sqlName } from '../../infra/postgres/sql-functions.js';
import type { SaleRecord, SaleState, Stock } from './records.js';
import { settingEntries } from './sale-settings.js';

/** A `Stock`, from a row of `sales` named `s`. */
const STOCK_JSON = Prisma.sql`${sqlName('stock_json')}(s.id)`;

/** For a row of `sales`, the clock by which holds and turns expire. It stops during a pause or an outage. */
export const EXPIRY_CLOCK = Prisma.sql`least(paused_at, (SELECT served_at FROM uptime WHERE id))`;

/** A `SaleState`, from a row of `sales` named `s`. */
export const SALE_STATE_JSON = Prisma.sql`jsonb_build_object(
  'published', s.published,
  'startsAtMs', ${msOf('s.starts_at')},
  'endsAtMs', ${msOf('s.ends_at')},
  'pausedAtMs', ${msOf('s.paused_at')},
  'servedAtMs', (SELECT ${msOf('served_at')} FROM uptime WHERE id),
  'limitPerBuyer', s.limit_per_buyer,
  'admission', s.admission,
  'termsVersion', s.terms_version,
  'stock', ${STOCK_JSON})`;

const columnOf = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
const SETTING_PAIRS = Prisma.raw(settingEntries.map(([name]) => `'${name}', s.${columnOf(name)}`).join(', '));

/** One statement, so that each sale's counts belong to its stock version. Drafts are included. */
export async function readSales(tx: Tx, ids: string[]): Promise<Map<string, SaleRecord>> {
  const rows = await tx.$queryRaw<{ sale: SaleRecord }[]>`${PREPARED}
    SELECT ${SALE_STATE_JSON} || jsonb_build_object(
      ${SETTING_PAIRS},
      'id', s.id, 'title', s.title, 'currency', s.currency, 'checkout', s.checkout, 'isRehearsal', s.is_rehearsal,
      'challenge', s.challenge, 'quizVersion', s.quiz_version, 'presale', s.presale, 'presaleVersion', s.presale_version,
      'seedHash', encode(sha256(s.draw_seed::text::bytea), 'hex'),
      'items', (
        SELECT jsonb_agg(jsonb_build_object(
          'id', i.id, 'sku', i.sku, 'label', i.label, 'price', i.price,
          'product', (
            SELECT jsonb_build_object('id', p.id, 'name', p.name, 'description', p.description, 'imageUrl', p.image_url)
            FROM products p WHERE p.id = i.product_id)) ORDER BY i.position)
        FROM sale_items i WHERE i.sale_id = s.id)) AS sale
    FROM sales s WHERE s.id = ANY (${ids}::uuid[])`;
  return new Map(rows.map(({ sale }) => [sale.id, sale]));
}

/** Also accepts a draft. */
export async function requireSaleRow(tx: Tx, id: string): Promise<void> {
  if (!isId(id) || !(await tx.sale.count({ where: { id } }))) throw notFound('saleId', 'sale');
}

/** For a sale that is known to exist. Sales are never deleted. */
export async function readSale(tx: Tx, id: string): Promise<SaleRecord> {
  return (await readSales(tx, [id])).get(id) as SaleRecord;
}

export async function readSaleState(tx: Tx, id: string): Promise<SaleState> {
  const [{ state }] = await tx.$queryRaw<[{ state: SaleState }]>`${PREPARED}
    SELECT ${SALE_STATE_JSON} AS state FROM sales s WHERE s.id = ${id}::uuid`;
  return state;
}

export const readOpenStocks = (tx: Tx): Promise<{ id: string; stock: Stock }[]> => tx.$queryRaw`
  SELECT id, ${STOCK_JSON} AS stock FROM sales s WHERE published AND starts_at <= now() AND now() < ends_at`;

/** One page of ids for each request. */
export async function readSalePages(
  tx: Tx,
  requests: PageRequest[],
  withDrafts: boolean,
): Promise<Page<string>[]> {
  const wanted = JSON.stringify(requests.map(({ first, after }) => ({ first, after })));
  const pages = await tx.$queryRaw<{ rows: { id: string; seq: number }[] }[]>`${PREPARED}
    SELECT (
      SELECT coalesce(json_agg(page), '[]') FROM (
        SELECT id, seq FROM sales
        WHERE (published OR ${withDrafts}) AND NOT is_rehearsal AND seq < coalesce((request ->> 'after')::bigint, 9223372036854775807)
        ORDER BY seq DESC LIMIT (request ->> 'first')::int + 1) page) AS rows
    FROM jsonb_array_elements(${wanted}::jsonb) WITH ORDINALITY wanted(request, n) ORDER BY n`;
  return requests.map((request, index) => request.page(pages[index]?.rows ?? [], (row) => row.id));
}
