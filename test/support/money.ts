import { randomUUID } from 'node:crypto';
import { expect } from 'vitest';
import { ADMIN_TOKEN, REFUSAL } from './api.ts';

export const ADDRESS = {
  name: '王芳',
  line1: '1 Main Street',
  line2: null,
  city: 'Hangzhou',
  region: null,
  postalCode: '310000',
  country: 'CN',
  phone: null,
};
export const ADDRESS_FIELDS = Object.keys(ADDRESS).join(' ');
export const FULL_ORDER = `id version buyerId idempotencyKey status total currency payBy createdAt updatedAt fulfilledAt paidFromWallet
  address { ${ADDRESS_FIELDS} } history { event actor version status at paymentId }
  payments { id reference amount extraAmount currency outcome reason settledAt } refunds { amount restocked lines { itemId quantity } }`;
const RESULT = `{ ... on Order { ${FULL_ORDER} } ${REFUSAL} }`;

export const CONFIRM = `mutation ($input: PaymentInput!) { result: confirmPayment(input: $input) { id outcome reason order { ${FULL_ORDER} } } }`;
export const REFUND = `mutation ($id: ID!, $restock: Boolean!, $key: String!, $lines: [LineInput!]) {
  result: refundOrder(orderId: $id, restock: $restock, idempotencyKey: $key, lines: $lines) ${RESULT} }`;
export const changeWallet = (verb) =>
  `mutation ($input: WalletChangeInput!) { result: ${verb}Wallet(input: $input) { ... on Wallet { balance } ${REFUSAL} } }`;
export const onOrder = (field, more = '') =>
  `mutation ($id: ID!) { result: ${field}(orderId: $id ${more}) ${RESULT} }`;
export const SET_ADDRESS = `mutation ($id: ID!, $address: AddressInput!) { result: setOrderAddress(orderId: $id, address: $address) ${RESULT} }`;

export const SET_DEFAULT = `mutation ($address: AddressInput!, $id: ID) { result: setDefaultAddress(address: $address, buyerId: $id) { ${ADDRESS_FIELDS} } }`;

/** The secret of a new key. */
export const keyWith = async (shop, scopes) =>
  (
    await shop.money.call(
      `mutation { result: createApiKey(name: "${randomUUID()}", scopes: [${scopes}]) { secret } }`,
    )
  ).secret;

/** An order's status, or a refusal's code. */
export const stateOf = (result) => result.code ?? result.status;

/** The calls about money and orders, on one node. */
export function moneyApi(node) {
  // An unused variable keeps a buyer's simultaneous repeats from simply sharing one answer.
  const call = async (query, variables, bearer = ADMIN_TOKEN) =>
    (await node.ask(query, { ...variables, unused: randomUUID() }, bearer)).result;
  const wallet =
    (verb) =>
    (buyer, amount, { key = randomUUID(), currency = 'USD' } = {}) =>
      call(changeWallet(verb), { input: { buyerId: buyer.id, currency, amount, idempotencyKey: key } });
  return {
    call,
    credit: wallet('credit'),
    debit: wallet('debit'),
    balance: async (buyer, currency = 'USD') =>
      (await call(`{ result: wallet(buyerId: "${buyer.id}", currency: "${currency}") { balance } }`)).balance,
    order: ({ id }) => call(`query ($id: ID!) { result: order(id: $id) { ${FULL_ORDER} } }`, { id }),
    pay: (buyer, { id }) => call(onOrder('payOrder'), { id }, buyer.jwt),
    cancel: ({ id }, buyer) => call(onOrder('cancelOrder'), { id }, buyer?.jwt),
    fulfil: ({ id }) => call(onOrder('fulfillOrder'), { id }),
    extend: ({ id }, seconds, key = randomUUID()) =>
      call(onOrder('extendHold', `seconds: ${seconds}, idempotencyKey: "${key}"`), { id }),
    setAddress: ({ id }, address, buyer) => call(SET_ADDRESS, { id, address }, buyer?.jwt),
    confirm: (order, more) =>
      call(CONFIRM, {
        input: {
          orderId: order.id,
          reference: randomUUID(),
          currency: order.currency,
          amount: order.total,
          ...more,
        },
      }),
    refund: ({ id }, more) => call(REFUND, { id, restock: true, key: randomUUID(), ...more }),
    block: (buyer) => call('mutation ($id: ID!) { result: blockBuyers(buyerIds: [$id]) }', { id: buyer.id }),
    unblock: (buyer) =>
      call('mutation ($id: ID!) { result: unblockBuyers(buyerIds: [$id]) }', { id: buyer.id }),
    erase: ({ id }) =>
      call(
        'mutation ($id: ID!) { result: eraseBuyer(buyerId: $id) { addressesErased alias idKeptBecause } }',
        { id },
      ),
    problems: async (sale) =>
      (await call('query ($id: ID) { result: audit(saleId: $id) { problems } }', { id: sale?.id })).problems,
  };
}

/** Brings a deadline forward, in place of waiting for it. */
export const makeDue = (shop, order, inMs = -1) =>
  shop.sql('UPDATE orders SET pay_by = $2 WHERE id = $1 AND pay_by IS NOT NULL', [
    order.id,
    new Date(Date.now() + inMs),
  ]);

export async function expire(shop, order) {
  await makeDue(shop, order);
  await expect.poll(async () => (await shop.money.order(order)).status).toBe('EXPIRED');
}

/** A sale, and a buyer with a held order in it. */
export async function heldOrder(shop, input, purchase) {
  const sale = await shop.createSale(input);
  const buyer = await shop.node.enter(sale);
  const order = await shop.node.purchase(buyer, purchase?.(sale));
  expect(order.status).toBe('HELD');
  return { sale, buyer, order };
}
