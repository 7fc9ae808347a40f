import { describe, expect, it } from 'vitest';
import { errorOf, newBuyer, PURCHASE, times } from './support/api.ts';
import { ADDRESS, ADDRESS_FIELDS, expire, heldOrder, SET_ADDRESS, stateOf } from './support/money.ts';
import { useShop } from './support/shop.ts';

const shop = useShop({ FLASHGATE_RATE_LIMIT: '1000' });

const SET_DEFAULT = `mutation ($address: AddressInput!, $id: ID) { result: setDefaultAddress(address: $address, buyerId: $id) { ${ADDRESS_FIELDS} } }`;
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

describe('erasing a buyer', () => {
  const erase = (buyer) =>
    shop.money.call(
      'mutation ($id: ID!) { result: eraseBuyer(buyerId: $id) { addressesErased alias idKeptBecause } }',
      buyer,
    );

  async function rowsMentioning(text) {
    const tables = await shop.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'");
    const union = tables
      .map(
        ({ tablename }) => `SELECT '${tablename}' AS name FROM ${tablename} t WHERE strpos(t::text, $1) > 0`,
      )
      .join(' UNION ');
    return (await shop.sql(union, [text])).map((row) => row.name);
  }

  it('removes addresses at once, and their id once nothing rests on it, with the books still adding up', async () => {
    const sale = await shop.createSale({ limitPerBuyer: 2 });
    const buyer = await shop.node.enter(sale, 'erase-me@example.com');
    await shop.money.call(SET_DEFAULT, { address: { ...ADDRESS, line1: 'Secret Lane' } }, buyer.jwt);
    await shop.money.credit(buyer, 600, { key: 'top-up' });
    const paid = await shop.node.purchase(buyer, { idempotencyKey: 'erase-me-1' });
    const held = await shop.node.purchase(buyer, { idempotencyKey: 'erase-me-2' });
    await shop.money.pay(buyer, paid);
    expect(await rowsMentioning('Secret Lane')).toHaveLength(2);

    expect(await erase(buyer)).toEqual({
      addressesErased: 2,
      alias: null,
      idKeptBecause: ['A sale that they ordered in has not ended.'],
    });
    expect(await rowsMentioning('Secret Lane')).toEqual([]);
    await shop.steer('endSale', sale);
    expect((await erase(buyer)).idKeptBecause).toEqual([
      'A wallet still holds money.',
      'An order is still held.',
    ]);
    await expire(shop, held);
    await shop.money.debit(buyer, 100);

    const { alias } = await erase(buyer);
    await expect.poll(() => rowsMentioning('erase-me')).toEqual([]);
    expect(await shop.money.order(paid)).toMatchObject({
      buyerId: alias,
      status: 'PAID',
      total: 500,
      address: null,
    });
    expect(await erase(buyer)).toEqual({ addressesErased: 0, alias: null, idKeptBecause: [] });
    expect(await shop.money.problems()).toEqual([]);
    expect(await shop.money.credit(buyer, 600, { key: 'top-up' })).toEqual({ balance: 0 });
    expect((await shop.money.confirm(held)).reason).toBe('BUYER_ERASED');
    await shop.money.credit(buyer, 3);
    expect(await shop.money.debit(buyer, 2)).toEqual({ balance: 1 });
    expect(await shop.money.problems()).toEqual([]);
  });
});
