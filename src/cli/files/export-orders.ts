import { stringify } from 'csv-stringify/sync';
import { amountText } from '../../client/amounts.js';
import type { Db } from '../../infra/postgres/database.js';
import type { ItemRecord, SaleRecord } from '../../modules/catalog/index.js';
import {
  type OrderLine,
  type OrderStatus,
  readOrders,
  type StoredOrder,
} from '../../modules/orders/index.js';
import { identifierWriter, textWriter } from './cell-text.js';

const ORDERS_PER_READ = 1000;

export interface ExportOptions {
  status?: keyof typeof OrderStatus;
  /** For spreadsheets that write 12,90. */
  semicolons?: boolean;
}

type Cell = (order: StoredOrder, line: OrderLine) => string | number;

const timeText = (at: Date | number | null): string =>
  at === null ? '' : new Date(at).toISOString().slice(0, 19).replace('T', ' ');

/** Every number is for one order line, so that any column can be summed. */
function columnsOf({ items, currency }: SaleRecord, delimiter: string): Record<string, Cell> {
  const text = textWriter(delimiter);
  const identifier = identifierWriter(delimiter);
  const amount = (minorUnits: number): string =>
    amountText(minorUnits, currency).replace('.', delimiter === ';' ? ',' : '.');
  const itemOf = (line: OrderLine): ItemRecord | undefined => items.find(({ id }) => id === line.itemId);
  const refunded = (line: OrderLine): number => line.quantity - line.netQuantity;
  return {
    'Order ID': (order) => order.id,
    'Placed (UTC)': (order) => timeText(order.createdAt),
    Status: (order) => order.status,
    'Buyer ID': (order) => identifier(order.buyerId),
    SKU: (_order, line) => identifier(line.sku),
    Product: (_order, line) => text(itemOf(line)?.product.name),
    Label: (_order, line) => text(itemOf(line)?.label),
    Quantity: (_order, line) => line.quantity,
    'Unit price': (_order, line) => amount(line.unitPrice),
    'Line total': (_order, line) => amount(line.quantity * line.unitPrice),
    'Refunded quantity': (_order, line) => refunded(line),
    'Refunded amount': (_order, line) => amount(refunded(line) * line.unitPrice),
    'Net quantity': (_order, line) => line.netQuantity,
    Currency: (order) => order.currency,
    'Paid from wallet': (order) => (order.paidFromWallet ? 'yes' : 'no'),
    'Payment reference': (order) =>
      text(order.payments.find(({ outcome }) => outcome === 'APPLIED')?.reference),
    'Fulfilled (UTC)': (order) => timeText(order.fulfilledAt),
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

/** The orders that exist at the start, oldest first. Each page has its own transaction, so a slow reader blocks nothing. */
async function* pagesOfOrders(db: Db, saleId: string): AsyncGenerator<StoredOrder[]> {
  const { _max: last } = await db.order.aggregate({ where: { saleId }, _max: { seq: true } });
  for (let after = 0n; after < (last.seq ?? 0n); ) {
    const rows = await db.$transaction(async (tx) => {
      // With statistics from before the rush, the planner would sort all remaining orders for every page.
      await tx.$executeRaw`SET LOCAL enable_sort = off`;
      return tx.$queryRaw<{ id: string; seq: bigint }[]>`
        SELECT id, seq FROM orders WHERE sale_id = ${saleId}::uuid AND seq > ${after} AND seq <= ${last.seq}
        ORDER BY seq LIMIT ${ORDERS_PER_READ}`;
    });
    const ids = rows.map(({ id }) => id);
    yield (await readOrders(db, ids)) as StoredOrder[];
    after = (rows.at(-1) as { seq: bigint }).seq;
  }
}

/** A sale's orders as pieces of CSV, with a row for each line of each order. */
export async function* ordersCsv(db: Db, sale: SaleRecord, options: ExportOptions): AsyncGenerator<string> {
  const format = {
    delimiter: options.semicolons ? ';' : ',',
    record_delimiter: '\r\n',
    quoted_match: /[\r\n]/,
  };
  const columns = columnsOf(sale, format.delimiter);
  const cells = Object.values(columns);
  // Without the byte order mark, Excel reads UTF-8 as the local code page.
  yield stringify([Object.keys(columns)], { ...format, bom: true });
  for await (const page of pagesOfOrders(db, sale.id)) {
    const orders = page.filter(({ status }) => status === (options.status ?? status));
    yield stringify(
      orders.flatMap((order) => order.lines.map((line) => cells.map((cell) => cell(order, line)))),
      format,
    );
  }
}
