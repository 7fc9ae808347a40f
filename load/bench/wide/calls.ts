import { hash } from 'node:crypto';
import { Kind, parse, print, visit } from 'graphql';
import type { SampleSale } from '../../../src/cli/rehearsal/sample-sale.js';
import {
  CANCEL_ORDER,
  JOIN_LINE,
  type Order,
  PAY_ORDER,
  POLL_ACCESS,
  POLL_ORDERS,
  POLL_SALE,
  PURCHASE,
  REQUEST_CHALLENGE,
} from '../../../src/client/documents.js';
import type { Shopper } from '../../support/driver.js';
import { Driver, repeat } from '../../support/driver.js';
import { queryOnce } from '../../support/nodes.js';
import type { Stage } from '../../support/scenario.js';
import { until } from '../../support/until.js';
import { listenForWebhooks } from '../../support/webhook-sink.js';

const CALLS = 2000;
const ADMIN_CALLS = 100;

/** By feature: calls a second, or for one long job, milliseconds. */
export type Timings = Record<string, { value: number; unit: '/s' | 'ms' }>;

/** With `__typename` in every selection. The client's documents have fragments already. */
const asApolloSendsIt = (document: string): string =>
  print(
    visit(parse(document), {
      SelectionSet: (set, _key, parent) =>
        (parent as { kind: Kind }).kind === Kind.OPERATION_DEFINITION
          ? undefined
          : {
              ...set,
              selections: [
                ...set.selections,
                { kind: Kind.FIELD, name: { kind: Kind.NAME, value: '__typename' } },
              ],
            },
    }),
  );

/** Times each kind of call in a shop that `fillShop` has filled. A refusal or an error ends the run. */
export async function timeCalls(
  stage: Stage,
  past: SampleSale,
  live: SampleSale[],
  timings: Timings,
): Promise<void> {
  const driver = new Driver(stage);
  const time = async (
    name: string,
    step: (index: number) => Promise<unknown>,
    calls = CALLS,
    concurrency = 64,
  ): Promise<void> => {
    timings[name] = {
      value: (await repeat((index) => index < calls, step, concurrency)).perSecond,
      unit: '/s',
    };
  };
  const asAdmin = (name: string, query: (index: number) => string): Promise<void> =>
    time(name, (index) => driver.call(query(index), {}), ADMIN_CALLS, 4);

  const sale = await driver.openSale(10 * CALLS, {});
  const shoppers = await driver.shoppers(sale, CALLS);
  const jwtAt = (index: number): string => (shoppers[index] as Shopper).jwt;
  const orders: Order[] = [];
  // Once untimed, so that the code is compiled.
  await repeat(
    (index) => index < 2 * CALLS,
    async (index) => (orders[index] = await driver.purchase(sale, shoppers, index)),
  );
  await time(
    'purchase',
    async (index) => (orders[2 * CALLS + index] = await driver.purchase(sale, shoppers, 2 * CALLS + index)),
  );

  const saleQuery = asApolloSendsIt(POLL_SALE);
  const query = asApolloSendsIt(PURCHASE);
  const extensions = { persistedQuery: { version: 1, sha256Hash: hash('sha256', query) } };
  const purchaseAs =
    (key: string, request: object) =>
    async (index: number): Promise<void> => {
      const input = {
        saleId: sale.id,
        token: shoppers[index]?.token,
        lines: [{ itemId: sale.items[0]?.id }],
        idempotencyKey: key,
      };
      const reply = await driver.post(
        { ...request, operationName: 'Purchase', variables: { input } },
        jwtAt(index),
      );
      if (!reply.includes('"status":"HELD"')) throw new Error(reply);
    };
  await time("purchase, Apollo's document", purchaseAs('whole', { query }));
  await purchaseAs('persisted', { query, extensions })(0);
  await time('purchase, persisted query', purchaseAs('persisted', { extensions }));

  await time(
    'sale, each live one',
    (index) => driver.call(saleQuery, { saleId: live[index % live.length]?.id }, ''),
    5 * CALLS,
  );
  await time(
    'sales, a page of 20',
    () => driver.call('{ sales { nodes { id title phase } } }', {}, ''),
    5 * CALLS,
  );
  await time('purchaseAccess', (index) => driver.call(POLL_ACCESS, { saleId: sale.id }, jwtAt(index)));
  await time('myOrders', (index) => driver.call(POLL_ORDERS, { saleId: sale.id }, jwtAt(index)));
  for (const challenge of ['QUIZ', 'CAPTCHA', 'PROOF_OF_WORK']) {
    const { id: saleId } = await driver.openSale(1, { challenge });
    await time(
      `challenge, ${challenge}`,
      (index) => driver.call(REQUEST_CHALLENGE, { saleId }, jwtAt(index)),
      CALLS / 2,
    );
  }
  const fairLine = await driver.openSale(100, { admission: 'FAIR_LINE' });
  await time('joinLine, once open', (index) =>
    driver.call(
      JOIN_LINE,
      { input: { saleId: fairLine.id, lines: [{ itemId: fairLine.items[0]?.id }] } },
      jwtAt(index),
    ),
  );

  const credit =
    'mutation ($input: WalletChangeInput!) { creditWallet(input: $input) { ... on Refusal { code } } }';
  await time('creditWallet', (index) =>
    driver.call(credit, {
      input: { buyerId: shoppers[index]?.id, currency: 'USD', amount: 100_000, idempotencyKey: 'opening' },
    }),
  );
  await time('payOrder', (index) => driver.call(PAY_ORDER, { orderId: orders[index]?.id }, jwtAt(index)));
  await time('cancelOrder', (index) =>
    driver.call(CANCEL_ORDER, { orderId: orders[CALLS + index]?.id }, jwtAt(index)),
  );
  await time('confirmPayment', async (index) => {
    const { id: orderId, total: amount, currency } = orders[2 * CALLS + index] as Order;
    const input = { orderId, amount, currency, reference: orderId };
    const { outcome } = await driver.call<{ outcome: string }>(
      'mutation ($input: PaymentInput!) { confirmPayment(input: $input) { outcome } }',
      { input },
    );
    if (outcome !== 'APPLIED') throw new Error(`A payment was ${outcome}.`);
  });

  /** For work that the server does by itself, once `start` has given it some. */
  async function timeBackground(
    name: string,
    start: () => Promise<unknown>,
    finish: () => Promise<unknown>,
  ): Promise<void> {
    const startedAtMs = performance.now();
    await start().then(finish);
    timings[name] = { value: (1000 * CALLS) / (performance.now() - startedAtMs), unit: '/s' };
  }
  const sql = (text: string): Promise<object[]> => queryOnce(stage.env.DATABASE_URL, text, [sale.id]);
  const { allArrived } = await listenForWebhooks(driver, stage, CALLS);
  const fulfil = (index: number): Promise<unknown> =>
    driver.call('mutation ($id: ID!) { fulfillOrder(orderId: $id) { ... on Refusal { code } } }', {
      id: orders[index]?.id,
    });
  await timeBackground(
    'fulfilment, to its webhook',
    () => repeat((index) => index < CALLS, fulfil),
    () => allArrived,
  );
  await timeBackground(
    'expiry',
    () =>
      sql(
        "UPDATE orders SET pay_by = now() WHERE sale_id = $1 AND pay_by IS NOT NULL AND idempotency_key = 'whole'",
      ),
    () =>
      until(
        'they have expired',
        async () =>
          (await sql('SELECT FROM orders WHERE sale_id = $1 AND pay_by <= now() LIMIT 1')).length === 0,
      ),
  );

  const page = '{ nodes { id status } }';
  await asAdmin('orders, newest', () => `{ orders ${page} }`);
  await asAdmin('orders, by buyer', (index) => `{ orders(buyerId: "past-${index}") ${page} }`);
  await asAdmin('orders, by payment', (index) => `{ orders(paymentReference: "past-${index}") ${page} }`);
  await asAdmin('orders, a status none has', () => `{ orders(status: REFUNDED) ${page} }`);
  await asAdmin(
    'orders, held in a past sale',
    () => `{ orders(saleId: "${past.id}", status: HELD) ${page} }`,
  );
  await asAdmin(
    'orders, changed lately',
    () => `{ orders(changedSince: "${new Date().toISOString()}") ${page} }`,
  );
  await asAdmin('sales, as the admin', () => '{ sales(first: 100) { nodes { id items { remaining } } } }');
  await asAdmin('eraseBuyer', (index) => `mutation { eraseBuyer(buyerId: "past-${index + 1}") { alias } }`);
  const headers = { authorization: `Bearer ${stage.env.FLASHGATE_ADMIN_TOKEN}` };
  await time(
    '/metrics',
    async () =>
      (await (await fetch(new URL('/metrics', stage.urls[0]), { headers })).text()).includes(
        'postgres_up 1',
      ) || Promise.reject(new Error('The scrape failed.')),
    ADMIN_CALLS,
    1,
  );
}
