import { describe, expect, it } from 'vitest';
import { errorOf, newBuyer, outcomeOf, times } from '../../support/api.ts';
import { ADJUST_STOCK, CREATE_SALE, inMs, UPDATE_SALE, useShop } from '../../support/shop.ts';

const shop = useShop();

const CREATE_PRODUCT =
  'mutation ($input: ProductInput!, $key: String) { createProduct(input: $input, idempotencyKey: $key) { id name description imageUrl } }';
const UPDATE_PRODUCT =
  'mutation ($id: ID!, $input: ProductChanges!) { updateProduct(productId: $id, input: $input) { id name description imageUrl } }';

const naming = (field) => ({ code: 'BAD_USER_INPUT', message: expect.stringContaining(field) });
const countSales = async () => (await shop.sql('SELECT count(*) FROM sales'))[0].count;
const asInput = ({ product, sku, label, price, stock }) => ({
  productId: product.id,
  sku,
  label,
  price,
  stock,
});

describe('products', () => {
  it('are created, changed in part and listed', async () => {
    const input = { name: '<b>运动鞋</b>', description: 'Light', imageUrl: 'https://shop.example/a.png' };
    const { createProduct: product } = await shop.node.admin(CREATE_PRODUCT, { input });
    expect(product).toMatchObject(input);
    const { updateProduct } = await shop.node.admin(UPDATE_PRODUCT, {
      id: product.id,
      input: { name: 'Boot', imageUrl: null },
    });
    expect(updateProduct).toEqual({ id: product.id, name: 'Boot', description: 'Light', imageUrl: null });
    expect((await shop.node.admin('{ products(first: 1) { nodes { name } } }')).products.nodes).toEqual([
      { name: 'Boot' },
    ]);
    expect(errorOf(await shop.node.sendAsAdmin(UPDATE_PRODUCT, { id: 'nope', input: {} })).code).toBe(
      'NOT_FOUND',
    );
    expect(
      errorOf(await shop.node.sendAsAdmin(UPDATE_PRODUCT, { id: product.id, input: { name: null } })),
    ).toMatchObject(naming('input.name'));
  });

  it.each([
    ['input.name', { name: ' ' }],
    ['input.name', { name: 'a\0' }],
    ['input.imageUrl', { name: 'Shoe', imageUrl: 'javascript:alert(1)' }],
  ])('refuse a bad %s', async (field, input) => {
    expect(errorOf(await shop.node.sendAsAdmin(CREATE_PRODUCT, { input }))).toMatchObject(naming(field));
  });
});

describe('creation with an idempotency key', () => {
  it('makes one row however often it is sent, and refuses the key with other input', async () => {
    for (const [mutation, input, change] of [
      [CREATE_PRODUCT, { name: 'Once' }, { name: 'Other' }],
      [CREATE_SALE, await shop.saleInput(), { title: 'Other' }],
    ]) {
      const replies = await times(8, () => shop.node.admin(mutation, { input, key: 'once' }));
      expect(new Set(replies.map((data) => Object.values(data)[0].id)).size).toBe(1);
      const reused = await shop.node.sendAsAdmin(mutation, { input: { ...input, ...change }, key: 'once' });
      expect(errorOf(reused)).toMatchObject(naming('idempotencyKey'));
      const long = await shop.node.sendAsAdmin(mutation, { input, key: 'k'.repeat(10_000) });
      expect(errorOf(long)).toMatchObject(naming('idempotencyKey'));
    }
  });
});

describe('bad input to createSale', () => {
  const item = (change) => (input) => ({ items: [{ ...input.items[0], ...change }] });
  const quiz = (question) => ({
    challenge: 'QUIZ',
    questions: [{ prompt: 'Which?', answers: ['a'], ...question }],
  });

  it.each([
    ['input.startsAt', { startsAt: '2030-01-01T00:00:00' }],
    ['input.startsAt', { startsAt: '2030-02-30T00:00:00Z' }],
    ['input.startsAt', { startsAt: '0000-01-01T00:00:00Z' }],
    ['input.startsAt', { startsAt: 1_900_000_000_000 }],
    ['input.endsAt', { startsAt: '2030-01-02T00:00:00Z', endsAt: '2030-01-01T00:00:00Z' }],
    ['input.items[0].price', item({ price: 9.99 })],
    ['input.items[0].price', item({ price: 2 ** 53 })],
    ['input.items[0].price', item({ price: -1 })],
    ['input.items[0].price', item({ price: '5' })],
    ['input.items[0].stock', item({ stock: -1 })],
    ['input.items[0].productId', item({ productId: 'nope' })],
    ['input.items[0].sku', item({ sku: 'a\0' })],
    ['input.items[1].sku', ({ items }) => ({ items: [items[0], items[0]] })],
    ['input.items', { items: [] }],
    ['input.currency', { currency: 'ZZZ' }],
    ['input.limitPerBuyer', { limitPerBuyer: 0 }],
    ['input.title', { title: 'Drop\0' }],
    ['input.questions', { challenge: 'QUIZ' }],
    ['input.questions', { challenge: 'QUIZ', questions: [] }],
    ['input.questions[0].answers', quiz({ answers: [] })],
    ['input.questions[0].answers', quiz({ choices: ['b', 'c'] })],
    ['input.questions[0].choices', quiz({ choices: ['a', 'A'] })],
  ])('names %s and changes nothing (%#)', async (field, change) => {
    const input = await shop.saleInput();
    const before = await countSales();
    const reply = await shop.node.sendAsAdmin(CREATE_SALE, {
      input: { ...input, ...(change.call ? change(input) : change) },
    });
    expect(errorOf(reply)).toMatchObject(naming(field));
    expect(await countSales()).toBe(before);
  });

  it('names the field of a bad literal too', async () => {
    const reply = await shop.node.sendAsAdmin(
      'mutation { updateSale(saleId: "1", input: { endsAt: "2030-01-01T00:00:00" }) { id } }',
    );
    expect(errorOf(reply)).toMatchObject(naming('endsAt'));
  });
});

describe('a sale', () => {
  it('takes times with any offset, and gives them back in UTC', async () => {
    const sale = await shop.createSale({
      startsAt: '2090-11-11T00:00:00+08:00',
      endsAt: '2090-11-11T00:00:00.123-03:30',
    });
    expect(sale).toMatchObject({
      startsAt: '2090-11-10T16:00:00.000Z',
      endsAt: '2090-11-11T03:30:00.123Z',
      phase: 'SCHEDULED',
    });
  });

  it('can change in every way before it opens, and items keep their ids by SKU', async () => {
    const sale = await shop.createSale({ stock: [1, 2], startsAt: inMs(600_000) });
    const kept = { ...asInput(sale.items[1]), price: 900, stock: 7, label: 'L' };
    const changed = await shop.updateSale(sale, {
      currency: 'JPY',
      startsAt: inMs(-10),
      items: [{ ...kept, sku: 'NEW' }, kept],
    });
    expect(changed).toMatchObject({ title: 'Drop', currency: 'JPY', phase: 'OPEN' });
    expect(changed.items).toMatchObject([
      { sku: 'NEW' },
      { id: sale.items[1].id, price: 900, stock: 7, label: 'L' },
    ]);
    expect(await shop.node.purchase(await shop.node.enter(changed))).toMatchObject({
      total: 900,
      currency: 'JPY',
    });
  });

  it('refuses, once open, what would wrong its orders, and takes the rest', async () => {
    const sale = await shop.createSale({ limitPerBuyer: 2 });
    const item = asInput(sale.items[0]);
    for (const [field, input] of [
      ['input.startsAt', { startsAt: inMs(60_000) }],
      ['input.currency', { currency: 'EUR' }],
      ['input.items[0].price', { items: [{ ...item, price: 1 }] }],
      ['input.items[0].stock', { items: [{ ...item, stock: 99 }] }],
      ['input.items[0].sku', { items: [{ ...item, sku: 'OTHER' }] }],
      ['input.items', { items: [item, { ...item, sku: 'MORE' }] }],
      ['input.limitPerBuyer', { limitPerBuyer: 1 }],
      ['input.published', { published: false }],
      ['input.endsAt', { endsAt: inMs(-10) }],
      ['input.questions', { challenge: 'QUIZ' }],
    ]) {
      const reply = await shop.node.sendAsAdmin(UPDATE_SALE, {
        id: sale.id,
        input: { ...input, title: 'Refused' },
      });
      expect(errorOf(reply)).toMatchObject({ code: 'BAD_USER_INPUT', field });
    }
    expect(await shop.updateSale(sale, {})).toEqual(sale);
    const allowed = {
      title: 'Renamed',
      startsAt: sale.startsAt,
      currency: 'USD',
      limitPerBuyer: 3,
      endsAt: inMs(60_000),
    };
    expect(await shop.updateSale(sale, { ...allowed, items: [{ ...item, label: 'M' }] })).toMatchObject({
      ...allowed,
      items: [{ label: 'M' }],
    });
  });

  it('lets a buyer at the limit buy more once it is raised', async () => {
    const sale = await shop.createSale();
    const buyer = await shop.node.enter(sale);
    await shop.node.purchase(buyer);
    expect(outcomeOf(await shop.node.purchase(buyer, { idempotencyKey: 'second' }))).toBe('LIMIT_REACHED');
    await shop.updateSale(sale, { limitPerBuyer: 2 });
    expect(outcomeOf(await shop.node.purchase(buyer, { idempotencyKey: 'second' }))).toBe('ORDER');
  });

  it('pauses, resumes and ends, each safe to repeat, and ends for good', async () => {
    const sale = await shop.createSale();
    const phases = [];
    for (const step of [
      'pauseSale',
      'pauseSale',
      'resumeSale',
      'resumeSale',
      'endSale',
      'endSale',
      'resumeSale',
    ]) {
      phases.push(await shop.steer(step, sale));
    }
    expect(phases).toEqual(['PAUSED', 'PAUSED', 'OPEN', 'OPEN', 'ENDED', 'ENDED', 'ENDED']);
    const reopened = await shop.node.sendAsAdmin(UPDATE_SALE, {
      id: sale.id,
      input: { endsAt: inMs(60_000) },
    });
    expect(errorOf(reopened)).toMatchObject(naming('input.endsAt'));
  });

  it('stays ended if it was ended before its start', async () => {
    const sale = await shop.createSale({ startsAt: inMs(600_000) });
    expect(await shop.steer('endSale', sale)).toBe('ENDED');
    const reopened = await shop.node.sendAsAdmin(UPDATE_SALE, {
      id: sale.id,
      input: { endsAt: inMs(900_000) },
    });
    expect(errorOf(reopened)).toMatchObject(naming('input.endsAt'));
  });
});

describe('a draft', () => {
  it('is not published once its end has passed', async () => {
    const sale = await shop.createSale({ published: false, startsAt: inMs(-2000), endsAt: inMs(-1000) });
    expect(
      errorOf(await shop.node.sendAsAdmin(UPDATE_SALE, { id: sale.id, input: { published: true } })).field,
    ).toBe('input.endsAt');
    expect((await shop.updateSale(sale, { published: true, endsAt: inMs(60_000) })).phase).toBe('OPEN');
  });

  it('is invisible, with its product, until it is published', async () => {
    const sale = await shop.createSale({ published: false });
    const buyer = await newBuyer();
    const query = `{ sale(id: "${sale.id}") { phase } product(id: "${sale.items[0].product.id}") { name } sales(first: 1) { nodes { id } } }`;
    const visible = { product: { name: 'Shoe' }, sales: { nodes: [{ id: sale.id }] } };
    expect(await shop.node.admin(query)).toEqual({ ...visible, sale: { phase: 'DRAFT' } });
    for (const bearer of [undefined, buyer.jwt]) {
      const data = await shop.node.ask(query, {}, bearer);
      expect(data).toMatchObject({ sale: null, product: null });
      expect(data.sales.nodes).not.toContainEqual({ id: sale.id });
    }
    for (const operation of [
      '{ purchaseAccess(saleId: "ID") { state } }',
      'mutation { requestChallenge(saleId: "ID") { __typename } }',
    ]) {
      expect(errorOf(await shop.node.send(operation.replace('ID', sale.id), {}, buyer.jwt)).code).toBe(
        'NOT_FOUND',
      );
    }
    const feed = shop.node.watch(`subscription { saleUpdates(saleId: "${sale.id}") { serverTime } }`);
    await expect.poll(() => feed.errors).toMatchObject([{ extensions: { code: 'NOT_FOUND' } }]);

    await shop.updateSale(sale, { published: true });
    expect(await shop.node.ask(query)).toEqual({ ...visible, sale: { phase: 'OPEN' } });
  });
});

describe('hidden counts', () => {
  it('are null for the public, whoever asked first, and shown to the admin', async () => {
    const sale = await shop.createSale({ stock: [3, 0], hideCounts: true });
    const query = `{ sale(id: "${sale.id}") { items { stock remaining availability } } }`;
    for (let round = 0; round < 2; round++) {
      expect((await shop.node.admin(query)).sale.items[0]).toEqual({
        stock: 3,
        remaining: 3,
        availability: 'AVAILABLE',
      });
      expect((await shop.node.ask(query)).sale.items).toEqual([
        { stock: null, remaining: null, availability: 'AVAILABLE' },
        { stock: null, remaining: null, availability: 'SOLD_OUT' },
      ]);
    }
  });
});

describe('adjustStock', () => {
  it('applies once per key, and withdraws only units that nobody holds', async () => {
    const sale = await shop.createSale({ stock: 2 });
    const [item] = sale.items;
    await shop.node.purchase(await shop.node.enter(sale));
    expect(await times(5, () => shop.adjustStock(item, 3, shop.node, 'more'))).toEqual(
      Array(5).fill({ stock: 5, remaining: 4 }),
    );
    for (const [field, units, key] of [
      ['idempotencyKey', 4, 'more'],
      ['units', -5, 'less'],
      ['units', 0, 'none'],
      ['units', 2 ** 31 - 1, 'huge'],
    ]) {
      expect(errorOf(await shop.node.sendAsAdmin(ADJUST_STOCK, { id: item.id, units, key }))).toMatchObject({
        code: 'BAD_USER_INPUT',
        field,
      });
    }
    expect(await shop.adjustStock(item, -4, shop.node, 'less')).toEqual({ stock: 1, remaining: 0 });
  });

  it('puts added units on sale on a node that had sold out', async () => {
    const other = await shop.addNode();
    const sale = await shop.createSale({ stock: 0 });
    const buyer = await other.enter(sale);
    expect(outcomeOf(await other.purchase(buyer))).toBe('SOLD_OUT');
    await shop.adjustStock(sale.items[0], 1);
    await shop.reach(inMs(1000));
    expect(outcomeOf(await other.purchase(buyer))).toBe('ORDER');
  });
});
