// Makes every raw query in src/ return rows. If you add a query, add a step that reaches it. Where a column can
// be null or a JSON value has several shapes, reach each case: only the results that occur here are checked.
import { text } from 'node:stream/consumers';
import { expect } from 'vitest';
import { checkPostgres } from '../../dist/src/cli/doctor/check-postgres.js';
import { ordersCsv } from '../../dist/src/cli/files/export-orders.js';
import { connectDatabase } from '../../dist/src/infra/postgres/database.js';
import { readSales } from '../../dist/src/modules/catalog/index.js';
import { newBuyer, times } from './api.ts';
import { QUIZ } from './crowd.ts';
import { drawOf, entrantOf, lineUp } from './line.ts';
import { scrape } from './metrics.ts';
import { ADDRESS, expire, heldOrder } from './money.ts';
import { listen } from './receiver.ts';
import { inMs } from './shop.ts';

export const SETTINGS = {
  FLASHGATE_TRUSTED_PROXIES: '127.0.0.1/32',
  FLASHGATE_WEBHOOK_ALLOWED_NETWORKS: '127.0.0.1/32',
  FLASHGATE_JWT_PERSON_CLAIM: 'phone',
  FLASHGATE_RATE_LIMIT: '1000',
};

const mutate = (shop, field) => shop.money.call(`mutation { result: ${field} }`);
const query = (shop, field, bearer) => shop.money.call(`{ result: ${field} }`, {}, bearer);

async function orders(shop) {
  const { node, money } = shop;
  const { sale, buyer, order } = await heldOrder(shop, { stock: 2, limitPerBuyer: 2 }, ({ items }) => ({
    lines: [{ itemId: items[0].id, quantity: 2 }],
  }));
  await node.purchase(await node.enter(sale));
  await node.purchase(buyer, { idempotencyKey: 'second', token: 'wrong' });
  await money.setAddress(order, ADDRESS);
  await money.extend(order, 60);
  await money.confirm(order, { amount: 1 });
  await money.confirm(order);
  await money.refund(order, { lines: [{ itemId: sale.items[0].id }] });
  await money.fulfil(order);
  await money.order({ id: sale.id });
  for (const { jwt } of [buyer, await newBuyer()]) await query(shop, 'myOrders { nodes { id } }', jwt);
  await query(shop, 'sales { nodes { id } }');
  await node.admin('{ orders { nodes { id } } }');

  const db = connectDatabase(shop.databaseUrl, { connections: 1, statementMs: 5000, byIndexOnly: false });
  await text(ordersCsv(db, (await readSales(db, [sale.id])).get(sale.id), {})).finally(() =>
    db.$disconnect(),
  );
  await money.erase(buyer);
}

async function wallets(shop) {
  const { node, money } = shop;
  const { buyer, order } = await heldOrder(shop);
  await times(2, () => money.credit(buyer, 2000, { key: 'same' }));
  await money.pay(buyer, order);
  await money.refund(order);
  const sale = await shop.createSale({ checkout: 'PAY_FROM_WALLET' });
  await node.purchase(await node.enter(sale));
  await node.purchase(await node.enter(sale, buyer.id));
  await money.debit(buyer, 1_000_000);
  await money.debit(buyer, 1);
  await money.credit({ id: 'saver' }, 1);
  await money.erase({ id: 'saver' });
  await money.problems();
  await shop.sql('UPDATE wallets SET last_seq = last_seq + 1 WHERE buyer_id = $1', [buyer.id]);
  await money.problems();
}

async function presale(shop) {
  const sale = await shop.createSale({ presale: { claim: 'tier', values: ['gold'] } });
  await mutate(shop, `addToPresale(saleId: "${sale.id}", buyerIds: ["listed", "erased"])`);
  await shop.money.erase({ id: 'erased' });
  await shop.node.enter(sale, 'listed');
  await shop.updateSale(sale, { presale: {} });
}

async function fairLine(shop) {
  const { node, money } = shop;
  const sale = await shop.createSale({ admission: 'FAIR_LINE', stock: 1, turnsPerSecond: 100 });
  const first = await entrantOf(node, sale, { claims: { phone: '+15550100' } });
  await first.join();
  const order = await first.buyInTurn();
  const [blocked, next] = await lineUp(node, sale, [{}, {}, {}]);
  await money.block(blocked);
  await expire(shop, order);
  await next.reach('GRANTED');
  await money.confirm(order);
  await next.leave();
  await shop.steer('endSale', sale);
  await money.erase(first);
}

async function draw(shop) {
  const sale = await shop.createSale({ admission: 'FAIR_LINE', startsAt: inMs(2000) });
  const [entrant] = await lineUp(shop.node, sale, [{}]);
  await entrant.reach('GRANTED');
  await drawOf(shop.node, sale);
}

async function clusters(shop) {
  const { node } = shop;
  // Dated ahead, so that it counts as recent whenever the abuse signals are saved.
  await shop.money.erase(await newBuyer());
  await shop.sql("UPDATE recent_erasures SET erased_at = now() + interval '1 hour'");
  const sale = await shop.createSale({ ...QUIZ, stock: 20 });
  await times(12, async () => {
    const buyer = await node.enter(sale, undefined, { from: '203.0.113.9' });
    const { id } = await node.challenge(buyer, sale);
    await shop.money.setAddress(await node.purchase(buyer, { challengeId: id, answer: '42' }), ADDRESS);
  });
  await expect
    .poll(() => query(shop, `flaggedClusters(saleId: "${sale.id}") { kind }`))
    .toContainEqual({ kind: 'ADDRESS' });
  for (let calls = 0; calls < 2; calls++)
    await mutate(shop, `cancelClusterOrders(saleId: "${sale.id}", kind: ADDRESS, key: "203.0.113.9")`);
}

async function backgroundJobs(shop) {
  const { sale } = await heldOrder(shop);
  await shop.sql('UPDATE sales SET is_rehearsal = true, ends_at = now() WHERE id = $1', [sale.id]);
  const paused = await shop.createSale();
  await shop.steer('pauseSale', paused);
  await shop.sql('UPDATE sales SET ends_at = now() WHERE id = $1', [paused.id]);
  await heldOrder(shop);
  await shop.sql("UPDATE uptime SET served_at = now() - interval '5 seconds'");
  await scrape(shop.node);
  await checkPostgres(shop.databaseUrl, 1);
  await mutate(shop, 'setEntrance(percent: 99) { entrancePercent }');
}

export async function runScenario(shop) {
  const receiver = await listen();
  receiver.secret = (await mutate(shop, `addWebhookEndpoint(url: "${receiver.url}") { secret }`)).secret;
  for (const part of [orders, wallets, presale, fairLine, draw, clusters, backgroundJobs]) await part(shop);
}
