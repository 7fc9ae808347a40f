import { setImmediate as nextTick } from 'node:timers/promises';
import { stringify } from 'csv-stringify/sync';
import { amountText } from '../../client/amounts.js';
import type { Db } from '../../infra/postgres/database.js';
import type { SaleRecord } from '../../modules/catalog/index.js';
import {
  type OrderLine,
  type OrderStatus,
  type PricedLine,
  type StoredOrder,
  withNetQuantities,
} from '../../modules/orders/index.js';
import { identifierWriter, textWriter } from './cell-text.js';

const ORDERS_PER_READ = 1000;

export interface ExportOptions {
  status?: keyof typeof OrderStatus;
  /** For spreadsheets that write 12,90. */
  semicolons?: boolean;
}

/** Only what the columns need. Times are as they are written. */
interface ExportedOrder
  extends Pick<
    StoredOrder,
    'id' | 'status' | 'buyerId' | 'currency' | 'paidFromWallet' | 'address' | 'refunds'
  > {
  seq: bigint;
  lines: PricedLine[];
  placed: string;
  fulfilled: string | null;
  reference: string | null;
}

type Cell = (order: ExportedOrder, line: OrderLine) => string | number;

/** Every number is for one order line, so that any column can be summed. */
function columnsOf({ items, currency }: SaleRecord, delimiter: string): Record<string, Cell> {
  const text = textWriter(delimiter);
  const identifier = identifierWriter(delimiter);
  const amount = (minorUnits: number): string =>
    amountText(minorUnits, currency).replace('.', delimiter === ';' ? ',' : '.');
  const names = new Map(
    items.map(({ id, product, label }) => [id, { product: text(product.name), label: text(label) }]),
  );
  const refunded = (line: OrderLine): number => line.quantity - line.netQuantity;
  return {
    'Order ID': (order) => order.id,
    'Placed (UTC)': (order) => order.placed,
    Status: (order) => order.status,
    'Buyer ID': (order) => identifier(order.buyerId),
    SKU: (_order, line) => identifier(line.sku),
    Product: (_order, line) => names.get(line.itemId)?.product ?? '',
    Label: (_order, line) => names.get(line.itemId)?.label ?? '',
    Quantity: (_order, line) => line.quantity,
    'Unit price': (_order, line) => amount(line.unitPrice),
    'Line total': (_order, line) => amount(line.quantity * line.unitPrice),
    'Refunded quantity': (_order, line) => refunded(line),
    'Refunded amount': (_order, line) => amount(refunded(line) * line.unitPrice),
    'Net quantity': (_order, line) => line.netQuantity,
    Currency: (order) => order.currency,
    'Paid from wallet': (order) => (order.paidFromWallet ? 'yes' : 'no'),
    'Payment reference': (order) => text(order.reference),
    'Fulfilled (UTC)': (order) => order.fulfilled ?? '',
    Name: ({ address }) => text(address?.name),
    'Address 1': ({ address }) => text(address?.line1),
    'Address 2': ({ address }) => text(address?.line2),
    City: ({ address }) => text(address?.city),
    Region: ({ address }) => text(address?.region),
    'Postal code': ({ address }) => text(address?.postalCode),
    Country: ({ address }) => text(address?.country),
    Phone: ({ address }) => text(address?.phone),
  };
}

const readPage = (db: Db, saleId: string, afterSeq: bigint, lastSeq: bigint): Promise<ExportedOrder[]> =>
  db.$queryRaw<ExportedOrder[]>`
    SELECT seq, id, status, buyer_id AS "buyerId", currency, paid_from_wallet AS "paidFromWallet", address, refunds, lines,
      to_char(created_at, 'YYYY-MM-DD HH24:MI:SS') AS placed, to_char(fulfilled_at, 'YYYY-MM-DD HH24:MI:SS') AS fulfilled,
      (SELECT reference FROM payments WHERE order_id = o.id AND (outcome = 'APPLIED') IS TRUE LIMIT 1) AS reference
    FROM orders o WHERE sale_id = ${saleId}::uuid AND seq > ${afterSeq} AND seq <= ${lastSeq}
    ORDER BY seq LIMIT ${ORDERS_PER_READ}`;

/** The orders that a sale has at the start, oldest first, as pieces of CSV with a row for each line of each order. */
export async function* ordersCsv(db: Db, sale: SaleRecord, options: ExportOptions): AsyncGenerator<string> {
  const delimiter = options.semicolons ? ';' : ',';
  const format = { delimiter, record_delimiter: '\r\n', quoted_match: /[\r\n]/ };
  const columns = columnsOf(sale, delimiter);
  const cells = Object.values(columns);
  const csvOf = (orders: ExportedOrder[]): string =>
    stringify(
      orders
        .filter(({ status }) => status === (options.status ?? status))
        .flatMap((order) =>
          withNetQuantities(order.lines, order.refunds).map((line) => cells.map((cell) => cell(order, line))),
        ),
      format,
    );
  // Without the byte order mark, Excel reads UTF-8 as the local code page.
  yield stringify([Object.keys(columns)], { ...format, bom: true });

  const lastSeq =
    (await db.order.aggregate({ where: { saleId: sale.id }, _max: { seq: true } }))._max.seq ?? 0n;
  for (let page = await readPage(db, sale.id, 0n, lastSeq); page.length > 0; ) {
    // Postgres reads the next page while this one is formatted. No statement is running while a slow reader is awaited.
    const [next, csv] = await Promise.all([
      readPage(db, sale.id, (page.at(-1) as ExportedOrder).seq, lastSeq),
      nextTick(page).then(csvOf),
    ]);
    yield csv;
    page = next;
  }
}
