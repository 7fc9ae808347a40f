import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { unpadded } from '../../dist/src/api/identifiers.js';
import { errorOf, newBuyer } from '../support/api.ts';
import { changeWallet } from '../support/money.ts';
import { CREATE_SALE, useShop } from '../support/shop.ts';

const shop = useShop();

const trimStoredSkus = () => shop.sql(readFileSync('prisma/migrations/0009_trim_skus/migration.sql', 'utf8'));
const storeSku = (item, sku) => shop.sql('UPDATE sale_items SET sku = $2 WHERE id = $1', [item.id, sku]);
const skusOf = async (sale) =>
  (await shop.sql('SELECT sku FROM sale_items WHERE sale_id = $1 ORDER BY position', [sale.id])).map(
    ({ sku }) => sku,
  );

it('reads currency and country codes in any case, and returns capitals', async () => {
  expect((await shop.createSale({ currency: 'jpy' })).currency).toBe('JPY');
  const buyer = await newBuyer();
  for (const currency of ['usd', 'Usd']) await shop.money.credit(buyer, 5, { currency });
  expect(await shop.node.ask('{ myWallet(currency: "uSD") { currency balance } }', {}, buyer.jwt)).toEqual({
    myWallet: { currency: 'USD', balance: 10 },
  });
  const setCountry = (country) =>
    shop.node.send(
      `mutation { setDefaultAddress(address: { name: "a", line1: "b", city: "c", country: "${country}" }) { country } }`,
      {},
      buyer.jwt,
    );
  expect((await setCountry('gb')).data.setDefaultAddress).toEqual({ country: 'GB' });
  for (const country of ['uk', 'ß']) expect(errorOf(await setCountry(country)).field).toBe('address.country');
});

it('takes SKUs that differ only in padding for one', async () => {
  const input = await shop.saleInput({ stock: [1, 1] });
  [input.items[0].sku, input.items[1].sku] = ['CAP-1 ', '\u200bCAP-1'];
  expect(errorOf(await shop.node.sendAsAdmin(CREATE_SALE, { input })).message).toContain('sku appears twice');
});

it('trims stored SKUs, keeps every item, and lets an open sale be edited with the old spelling', async () => {
  const padding = Array.from({ length: 0xffff }, (_, code) => String.fromCharCode(code)).filter(
    (character) => unpadded(character) === '',
  );
  const [sale, twins] = [await shop.createSale(), await shop.createSale({ stock: [1, 1, 1] })];
  await storeSku(sale.items[0], `${padding.join('')}CAP 1${padding.join('')}`);
  for (const [index, sku] of ['A ', 'A', ' B'].entries()) await storeSku(twins.items[index], sku);
  await trimStoredSkus();
  expect([await skusOf(sale), await skusOf(twins)]).toEqual([['CAP 1'], ['A ', 'A', 'B']]);

  const [{ id, product, price, stock }] = sale.items;
  const items = [{ productId: product.id, sku: 'CAP 1 ', label: 'Red', price, stock }];
  expect((await shop.updateSale(sale, { items })).items).toMatchObject([{ id, sku: 'CAP 1', label: 'Red' }]);
});

it('stores no padded buyer id, and still reaches what is stored under one', async () => {
  const sale = await shop.createSale({ presale: {} });
  const input = { buyerId: 'padded ', currency: 'USD', amount: 5, idempotencyKey: 'out' };
  for (const reply of [
    await shop.node.sendAsAdmin(changeWallet('credit'), { input }),
    await shop.node.sendAsAdmin(`mutation { addToPresale(saleId: "${sale.id}", buyerIds: ["padded "]) }`),
  ])
    expect(errorOf(reply).message).toContain('must not start or end with a space');

  await shop.money.credit({ id: 'padded' }, 7);
  await shop.sql("UPDATE wallets SET buyer_id = 'padded ' WHERE buyer_id = 'padded'");
  await shop.node.admin(changeWallet('debit'), { input });
  expect(await shop.node.admin('{ wallet(buyerId: "padded ", currency: "USD") { balance } }')).toEqual({
    wallet: { balance: 2 },
  });
});
