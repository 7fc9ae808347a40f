import { program } from 'commander';
import type { Tally } from '../../src/cli/rehearsal/tally.js';
import { wholeNumber } from '../../src/cli/run.js';
import type { Order } from '../../src/client/documents.js';
import { Driver, repeat, type Shopper } from '../support/driver.js';
import { printTallies, runScenario, type Stage, serversOption, timeoutOption } from '../support/scenario.js';
import { listenForWebhooks } from '../support/webhook-sink.js';

const REFUSAL = '... on Refusal { code }';

const options = program
  .name('npm run load:money --')
  .description('Times wallets, payments, cancellations, refunds, webhooks and the audit, one after another.')
  .option('--calls <n>', 'calls of each kind', wholeNumber(100, 200_000), 10_000)
  .addOption(serversOption())
  .addOption(timeoutOption(300))
  .parse()
  .opts<Record<'calls' | 'servers' | 'timeout', number>>();

const changeWallet = (verb: string): string =>
  `mutation ($input: WalletChangeInput!) { ${verb}Wallet(input: $input) { ... on Wallet { balance } ${REFUSAL} } }`;
const onOrder = (field: string, more = ''): string =>
  `mutation ($id: ID!) { ${field}(orderId: $id ${more}) { ... on Order { status } ${REFUSAL} } }`;

async function runMoney(stage: Stage): Promise<string[]> {
  const { calls } = options;
  const driver = new Driver(stage);
  const tallies: Record<string, Tally> = {};
  const time = async (name: string, step: (index: number) => Promise<unknown>): Promise<void> => {
    tallies[name] = await repeat((index) => index < calls, step);
    console.log(`  ${name}: done`);
  };
  const change = (
    verb: string,
    buyerId: string,
    amount: number,
    key: unknown,
  ): Promise<{ balance: number }> =>
    driver.call(changeWallet(verb), {
      input: { buyerId, currency: 'USD', amount, idempotencyKey: String(key) },
    });

  await change('credit', 'hot', calls + 7, 'opening');
  await time('Debits, one wallet', (index) => change('debit', 'hot', 1, index));
  const { balance } = await change('credit', 'hot', calls + 7, 'opening');

  const [holding, direct] = [
    await driver.openSale(3 * calls, {}),
    await driver.openSale(calls, { checkout: 'PAY_FROM_WALLET' }),
  ];
  const [shoppers, walletShoppers] = [
    await driver.shoppers(holding, calls),
    await driver.shoppers(direct, calls),
  ];
  const shopperAt = (index: number): Shopper => shoppers[index] as Shopper;
  await time('Credits, many wallets', (index) => change('credit', shopperAt(index).id, 100_000, 'opening'));
  await time('Wallet purchases', (index) => driver.purchase(direct, walletShoppers, index));
  const orders: Order[] = [];
  await repeat(
    (index) => index < 3 * calls,
    async (index) => (orders[index] = await driver.purchase(holding, shoppers, index)),
  );
  const idOf = (index: number): { id?: string } => ({ id: orders[index]?.id });

  await time('payOrder', (index) => driver.call(onOrder('payOrder'), idOf(index), shopperAt(index).jwt));
  await time('confirmPayment', (index) => {
    const { id: orderId, total: amount, currency } = orders[calls + index] as Order;
    return driver.call('mutation ($input: PaymentInput!) { confirmPayment(input: $input) { outcome } }', {
      input: { orderId, amount, currency, reference: orderId },
    });
  });
  await time('cancelOrder', (index) =>
    driver.call(onOrder('cancelOrder'), idOf(2 * calls + index), shopperAt(index).jwt),
  );
  await time('refundOrder', (index) =>
    driver.call(onOrder('refundOrder', 'restock: true, idempotencyKey: "all"'), idOf(index)),
  );
  await time('myLedger', (index) =>
    driver.call('{ myLedger(currency: "USD") { nodes { kind amount } } }', {}, shopperAt(index).jwt),
  );
  const address = { name: 'Load test', line1: '1 Main Street', city: 'Hangzhou', country: 'CN' };
  await time('setDefaultAddress', (index) =>
    driver.call(
      'mutation ($address: AddressInput!) { setDefaultAddress(address: $address) { city } }',
      { address },
      shopperAt(index).jwt,
    ),
  );

  const { allArrived } = await listenForWebhooks(driver, stage, calls);
  const startedAtMs = performance.now();
  await time('fulfillOrder', (index) => driver.call(onOrder('fulfillOrder'), idOf(calls + index)));
  await allArrived;
  const webhooksMs = performance.now() - startedAtMs;
  const audit = await repeat(
    (index) => index < 1,
    () => driver.call('{ audit { ok } }', {}),
    1,
  );

  printTallies(tallies);
  console.log(`First fulfilment to last of ${calls} webhooks: ${webhooksMs.toFixed(0)} ms`);
  console.log(`Audit of ${4 * calls} orders: ${audit.percentileMs(100).toFixed(0)} ms`);
  return balance === 7 ? [] : [`The hot wallet ended with ${balance}, not 7.`];
}

await runScenario(options, runMoney);
