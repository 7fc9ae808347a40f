import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { parse } from 'csv-parse/sync';
import { describe, expect, it } from 'vitest';
import { errorOf, newBuyer, PURCHASE, times } from '../../support/api.ts';
import {
  ADDRESS,
  ADDRESS_FIELDS,
  heldOrder,
  keyWith,
  SET_ADDRESS,
  SET_DEFAULT,
  stateOf,
} from '../../support/money.ts';
import { useShop } from '../../support/shop.ts';

const shop = useShop({ FLASHGATE_RATE_LIMIT: '1000' });

const DEFAULT = `query ($id: ID) { result: defaultAddress(buyerId: $id) { ${ADDRESS_FIELDS} } }`;
const MOVED = { ...ADDRESS, city: '<b>Suzhou</b>' };

describe('addresses', () => {
  it("come from the buyer's default, set by the buyer or the shop, as it was at the purchase", async () => {
    const sale = await shop.createSale({ limitPerBuyer: 5 });
    const buyer = await shop.node.enter(sale);
    const query = PURCHASE.replace('... on Order {', `... on Order { address { ${ADDRESS_FIELDS} }`);
    const buy = async (idempotencyKey) =>
      (await shop.node.ask(query, { input: { ...buyer.input, idempotencyKey } }, buyer.jwt)).purchase.address;
    expect(await buy('a')).toBeNull();
    await shop.money.call(SET_DEFAULT, { address: ADDRESS }, buyer.jwt);
    expect(await buy('b')).toEqual(ADDRESS);
    await shop.money.call(SET_DEFAULT, { address: MOVED, id: buyer.id });
    expect([await buy('c'), await buy('b'), await shop.money.call(DEFAULT, {}, buyer.jwt)]).toEqual([
      MOVED,
      ADDRESS,
      MOVED,
    ]);

    const stranger = await newBuyer();
    for (const operation of [DEFAULT, SET_DEFAULT]) {
      expect(
        errorOf(await shop.node.send(operation, { address: ADDRESS, id: buyer.id }, stranger.jwt)).code,
      ).toBe('FORBIDDEN');
    }
  });

  it('can be changed until the order is fulfilled, which takes a paid order', async () => {
    const { buyer, order } = await heldOrder(shop);
    expect((await shop.money.setAddress(order, ADDRESS, buyer)).address).toEqual(ADDRESS);
    expect(stateOf(await shop.money.fulfil(order))).toBe('ORDER_CLOSED');
    await shop.money.confirm(order);
    await times(2, () => shop.money.setAddress(order, MOVED));
    const [sent] = await times(2, () => shop.money.fulfil(order));
    expect(sent).toMatchObject({ address: MOVED, fulfilledAt: sent.updatedAt });
    expect(stateOf(await shop.money.setAddress(order, ADDRESS, buyer))).toBe('ORDER_CLOSED');
    expect(
      (await shop.money.order(order)).history.map(
        ({ version, event, actor }) => `${version} ${event} ${actor}`,
      ),
    ).toEqual([
      '1 ORDER_CREATED BUYER',
      '2 ORDER_ADDRESS_CHANGED BUYER',
      '3 ORDER_PAID ADMIN',
      '4 ORDER_ADDRESS_CHANGED ADMIN',
      '5 ORDER_FULFILLED ADMIN',
    ]);
  });

  it('can be given, by the shop alone, to an order that was fulfilled without one', async () => {
    const { buyer, order } = await heldOrder(shop);
    await shop.money.confirm(order);
    await shop.money.fulfil(order);
    expect(stateOf(await shop.money.setAddress(order, ADDRESS, buyer))).toBe('ORDER_CLOSED');
    expect((await shop.money.setAddress(order, ADDRESS)).address).toEqual(ADDRESS);
    expect(stateOf(await shop.money.setAddress(order, MOVED))).toBe('ORDER_CLOSED');
  });

  it('are shown to no key without the scope ORDERS, whichever field leads to them', async () => {
    const { order } = await heldOrder(shop);
    await shop.money.setAddress(order, ADDRESS);
    const owed = await shop.money.confirm(order, { amount: 1 });
    const id = `"${order.id}"`;
    const fields = '... on Order { id address { city } }';
    const routes = {
      order: `{ order(id: ${id}) { ${fields} } }`,
      payments: `{ payments(first: 1) { nodes { order { ${fields} } } } }`,
      extendHold: `mutation { extendHold(orderId: ${id}, seconds: 1, idempotencyKey: "k") { ${fields} } }`,
      settlePayment: `mutation { settlePayment(paymentId: "${owed.id}") { order { ${fields} } } }`,
      confirmPayment: `mutation { confirmPayment(input: { orderId: ${id}, reference: ${id}, currency: "USD", amount: 500 }) { order { ${fields} } } }`,
      refundOrder: `mutation { refundOrder(orderId: ${id}, restock: true, idempotencyKey: "k") { ${fields} } }`,
    };
    const without = await keyWith(shop, 'PAYMENTS, SALES, WALLETS, METRICS');
    const withOrders = await keyWith(shop, 'PAYMENTS, ORDERS');
    for (const operation of Object.values(routes)) {
      // From its second use, an operation runs compiled.
      for (let use = 0; use < 3; use++) {
        const reply = await shop.node.send(operation, {}, without);
        expect(errorOf(reply)).toMatchObject({
          code: 'FORBIDDEN',
          message: expect.stringContaining('scope ORDERS'),
        });
        expect(JSON.stringify(reply.data)).toContain(`{"id":${id},"address":null}`);
      }
      expect(JSON.stringify(await shop.node.ask(operation, {}, withOrders))).toContain(ADDRESS.city);
    }
  });

  it("cannot be guessed from a cluster's key by those who know the sale", async () => {
    const sale = await shop.createSale();
    await times(3, async () =>
      shop.money.setAddress(await shop.node.purchase(await shop.node.enter(sale)), ADDRESS),
    );
    const keys = async () =>
      (await shop.money.call(`{ result: flaggedClusters(saleId: "${sale.id}") { key } }`)).map(
        ({ key }) => key,
      );
    const before = await keys();
    const [{ id }] = await shop.sql('SELECT id FROM deployment');
    await shop.sql('UPDATE deployment SET id = gen_random_uuid()');
    const underAnotherSecret = await keys();
    await shop.sql('UPDATE deployment SET id = $1', [id]);
    expect(new Set([...before, ...underAnotherSecret]).size).toBe(2);
  });

  it("are checked, are the buyer's own, and cannot be changed without end", async () => {
    const { buyer, order } = await heldOrder(shop);
    const set = (change, who = buyer) =>
      shop.node.send(SET_ADDRESS, { id: order.id, address: { ...ADDRESS, ...change } }, who.jwt);
    for (const change of [
      { name: ' ' },
      { country: 'China' },
      { country: 'QQ' },
      { country: 'UK' },
      { country: 'EU' },
      { name: 'a\nb' },
      { line2: 'x'.repeat(201) },
      { city: 'a\0' },
    ]) {
      expect(errorOf(await set(change))).toMatchObject({
        code: 'BAD_USER_INPUT',
        field: `address.${Object.keys(change)}`,
      });
    }
    expect(errorOf(await set({}, await newBuyer())).code).toBe('NOT_FOUND');
    const replies = await times(21, (index) => set({ line1: `${index} Main Street` }));
    expect(replies.filter((reply) => reply.errors).map(errorOf)).toMatchObject([{ field: 'address' }]);
  });
});

describe('finding orders', () => {
  it('works by sale, status, buyer, payment reference, fulfilment and last change', async () => {
    const sale = await shop.createSale();
    const orders = [];
    for (let i = 0; i < 3; i++) orders.push(await shop.node.purchase(await shop.node.enter(sale)));
    await shop.money.confirm(orders[1], { reference: 'pi_find' });
    await shop.money.confirm(orders[0]);
    const { updatedAt } = await shop.money.fulfil(orders[0]);
    const found = async (filter) => {
      const { nodes } = await shop.money.call(`{ result: orders(${filter}) { nodes { id } } }`);
      return nodes.map((node) => orders.findIndex(({ id }) => id === node.id));
    };
    const inSale = `saleId: "${sale.id}"`;
    expect(await found(inSale)).toEqual([2, 1, 0]);
    expect(await found(`${inSale}, status: PAID`)).toEqual([1, 0]);
    expect(await found(`${inSale}, status: PAID, fulfilled: false`)).toEqual([1]);
    expect(await found(`buyerId: "${orders[2].buyerId}"`)).toEqual([2]);
    expect(await found('paymentReference: "pi_find"')).toEqual([1]);
    expect(await found(`changedSince: "${updatedAt}"`)).toEqual([0]);
  });
});

describe('netQuantity', () => {
  const LINES = 'lines { quantity netQuantity }';

  it('is what is left to send after refunds, in every reply and in the export', async () => {
    const sale = await shop.createSale({ stock: [5, 5], limitPerBuyer: 4 });
    const buyer = await shop.node.enter(sale);
    const [first, second] = sale.items.map(({ id }) => id);
    const input = { ...buyer.input, lines: [{ itemId: first, quantity: 3 }, { itemId: second }] };
    const order = await shop.money.call(
      `mutation ($input: PurchaseInput!) { result: purchase(input: $input) { ... on Order { id total currency ${LINES} } } }`,
      { input },
      buyer.jwt,
    );
    expect(order.lines.map(({ netQuantity }) => netQuantity)).toEqual([3, 1]);
    await shop.money.confirm(order);
    const linesAfter = async (field, more = '') =>
      (
        await shop.money.call(
          `mutation { result: ${field}(orderId: "${order.id}" ${more}) { ... on Order { ${LINES} } } }`,
        )
      ).lines;
    const left = [
      { quantity: 3, netQuantity: 1 },
      { quantity: 1, netQuantity: 1 },
    ];
    expect(
      await linesAfter(
        'refundOrder',
        `restock: false, idempotencyKey: "k", lines: [{ itemId: "${first}", quantity: 2 }]`,
      ),
    ).toEqual(left);

    const recipe = /```graphql\n([^`]*netQuantity[^`]*)```/.exec(
      readFileSync('docs/guides/orders.md', 'utf8'),
    )[1];
    expect((await shop.node.admin(recipe, { orderId: order.id })).fulfillOrder.lines).toEqual([
      { sku: 'SKU-0', netQuantity: 1 },
      { sku: 'SKU-1', netQuantity: 1 },
    ]);
    expect(await linesAfter('fulfillOrder')).toEqual(left);

    const { stdout } = await promisify(execFile)(
      process.execPath,
      ['dist/src/cli/main.js', 'export', 'orders', sale.id],
      {
        env: { DATABASE_URL: shop.databaseUrl },
      },
    );
    expect(parse(stdout, { bom: true, columns: true })).toMatchObject([
      { Quantity: '3', 'Refunded quantity': '2', 'Net quantity': '1' },
      { Quantity: '1', 'Refunded quantity': '0', 'Net quantity': '1' },
    ]);
  });
});
