import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, it, onTestFinished } from 'vitest';
import { ACCESS, ADMIN_TOKEN, newBuyer, outcomeOf, times } from '../support/api.ts';
import { photograph, seriousViolations, useBrowser } from '../support/browser.ts';
import { demoOf, launch } from '../support/command.ts';
import { ADDRESS, expire, heldOrder, keyWith } from '../support/money.ts';
import { scratchFolder } from '../support/scratch.ts';
import { useShop } from '../support/shop.ts';

const shop = useShop({
  FLASHGATE_TRUSTED_PROXIES: '127.0.0.1/32',
  FLASHGATE_WEBHOOK_ALLOWED_NETWORKS: '127.0.0.1/32',
  FLASHGATE_WEBHOOK_RETRY_SECONDS: '0',
});
const browser = useBrowser();

const MARKUP = '<img src=x onerror=alert(1)><b>bold</b>';

const press = (scope, name) => scope.getByRole('button', { name, exact: true }).click();
const follow = (page, name) => page.getByRole('link', { name, exact: true }).click();
const see = (scope, text) => scope.getByText(text).filter({ visible: true }).first().waitFor();
const card = (page, name) => page.getByRole('region', { name, exact: true });

async function fill(scope, values) {
  for (const [label, value] of Object.entries(values))
    await scope.getByLabel(label, { exact: true }).fill(value);
}

/** Presses a button, fills its dialog in, and confirms. */
async function act(page, name, values = {}) {
  await press(page, name);
  await fill(page.getByRole('dialog'), values);
  await press(page.getByRole('dialog'), name);
}

async function signIn(page, token) {
  await fill(page, { 'Admin token or key': token });
  await press(page, 'Sign in');
}

async function openConsole(route, { node = shop.node, token = ADMIN_TOKEN, ...options } = {}) {
  const page = await browser.newPage(options);
  await page.goto(`${node.origin}/console#/${route}`);
  await signIn(page, token);
  await page.getByRole('navigation', { name: 'Console' }).waitFor();
  return page;
}

/** Holds what is on show to axe, and to having made no element of anybody's text. */
async function review(page, name) {
  await expect.poll(() => page.getByText('Loading…').count()).toBe(0);
  expect(await page.locator('img, b:text("bold")').count()).toBe(0);
  expect(await seriousViolations(page)).toEqual([]);
  await photograph(page, `console-${name}`);
}

/** Lets the next call of this mutation reach the server, and drops its reply. */
function loseNextReply(page, mutation) {
  let isLost = false;
  return page.route('**/graphql', async (route) => {
    if (isLost || !route.request().postData().includes(mutation)) return route.continue();
    isLost = true;
    await route.fetch();
    await route.abort();
  });
}

it('takes only a working token, keeps it out of the address and storage, and stops when it is revoked', async () => {
  const { createApiKey: key } = await shop.node.admin(
    'mutation { createApiKey(name: "desk", scopes: [SALES]) { secret } }',
  );
  const page = await browser.newPage();
  const response = await page.goto(`${shop.node.origin}/console`);
  expect(response.headers()['content-security-policy']).toMatch(/default-src 'none'; script-src 'self';/);
  await signIn(page, 'guess');
  await see(page, 'That is not the admin token');
  await review(page, 'sign-in');

  await signIn(page, key.secret);
  await see(page, 'There are no sales yet.');
  const traces = await page.evaluate(
    'JSON.stringify([location.href, localStorage, sessionStorage, document.cookie])',
  );
  expect(JSON.parse(traces)).toEqual([`${shop.node.origin}/console`, {}, {}, '']);
  await follow(page, 'Orders');
  await see(page, 'a key with the scope ORDERS');
  await follow(page, 'Sales');
  await shop.node.admin('mutation { revokeApiKey(name: "desk") { name } }');
  await see(page, 'The token or key no longer works.');
});

it('creates a sale, once even if the reply is lost, and points at the field that is wrong', async () => {
  const page = await openConsole('sales', { timezoneId: 'Asia/Shanghai' });
  await follow(page, 'New sale');
  await fill(page, {
    Title: MARKUP,
    Starts: '2090-11-11T00:00',
    Ends: '2090-11-11T01:00',
    Currency: 'eur',
    Name: MARKUP,
  });
  await fill(page, { SKU: 'A', 'Size or variant': 'EU 42', Price: '1,299', Stock: '6' });
  await press(page, 'Add a size or variant');
  const second = page.getByRole('group', { name: 'Item 2' });
  await fill(second, { SKU: 'A', Price: '12,90', Stock: '4' });
  await page.getByLabel('Challenge').selectOption('QUIZ');
  await press(page, 'Add a question');
  await fill(page, { Question: MARKUP, 'Right answers': '8\neight' });
  await page.getByLabel('Admission').selectOption('FAIR_LINE');
  await fill(page, { 'Seconds for a turn': '45', 'Most turns a second': '10' });
  await page.getByLabel('A presale').check();
  await fill(page, { Claim: 'tier', 'Its values': 'gold' });

  await press(page, 'Save sale');
  await see(page, 'Price "1,299" could be 1299 or 1.299');
  await fill(page.getByRole('group', { name: 'Item 1' }), { Price: '1299' });
  await press(page, 'Save sale');
  await see(page, 'SKU appears twice.');
  expect(await second.locator(':focus').getAttribute('name')).toBe('items[1].sku');
  await review(page, 'new-sale');
  await fill(second, { SKU: 'B' });
  await loseNextReply(page, 'createSale');
  await press(page, 'Save sale');
  await see(page, 'It is safe to try again');
  await press(page, 'Save sale');

  await page.getByRole('heading', { name: MARKUP }).waitFor();
  await see(card(page, 'Items'), `${MARKUP}, EU 42`);
  await review(page, 'scheduled');
  const { sales } = await shop.node.admin(
    '{ sales { nodes { id title startsAt currency admission turnSeconds turnsPerSecond presale { claim values } items { sku label price stock } } } }',
  );
  expect(sales.nodes.filter(({ title }) => title === MARKUP)).toMatchObject([
    {
      startsAt: '2090-11-10T16:00:00.000Z',
      currency: 'EUR',
      admission: 'FAIR_LINE',
      turnSeconds: 45,
      turnsPerSecond: 10,
      presale: { claim: 'tier', values: ['gold'] },
      items: [
        { sku: 'A', label: 'EU 42', price: 129_900, stock: 6 },
        { sku: 'B', label: null, price: 1290, stock: 4 },
      ],
    },
  ]);
  expect(await shop.node.admin(`{ questions(saleId: "${sales.nodes[0].id}") { prompt answers } }`)).toEqual({
    questions: [{ prompt: MARKUP, answers: ['8', 'eight'] }],
  });
});

it('edits an open sale without undoing what others changed meanwhile', async () => {
  const sale = await shop.createSale({ stock: 5 });
  const page = await openConsole(`edit-sale?id=${sale.id}`);
  await fill(page, { 'Size or variant': 'Left foot', Name: 'Boot', 'Units per buyer': '2' });
  expect(await page.getByLabel('Price').isDisabled()).toBe(true);
  await review(page, 'edit-sale');
  await shop.adjustStock(sale.items[0], 3);
  await shop.updateSale(sale, { title: 'Renamed' });
  await press(page, 'Save sale');
  await see(card(page, 'Items'), 'Boot, Left foot');
  expect(await shop.updateSale(sale, {})).toMatchObject({
    title: 'Renamed',
    startsAt: sale.startsAt,
    limitPerBuyer: 2,
    items: [{ stock: 8 }],
  });

  await follow(page, 'Edit');
  await fill(page, { 'Size or variant': 'Right foot' });
  const [{ sku, price, product }] = sale.items;
  await shop.updateSale(sale, { items: [{ sku, price, productId: product.id, stock: 8, label: 'Theirs' }] });
  await press(page, 'Save sale');
  await see(page, 'Someone has changed the items');
  expect(await shop.updateSale(sale, {})).toMatchObject({ items: [{ label: 'Theirs' }] });
});

it('watches a sale from its draft to its end, and steers it', async () => {
  const sale = await shop.createSale({ stock: 3, published: false });
  const page = await openConsole(`sale?id=${sale.id}`);
  await act(page, 'Publish');
  await see(page, 'Ends in');
  const buyers = await times(5, () => shop.node.enter(sale));
  for (const { jwt } of buyers) shop.node.watch(`subscription ${ACCESS}`, { id: sale.id }, jwt);
  await see(card(page, 'Stock'), 'SKU-0 3');
  for (const buyer of buyers) await shop.node.purchase(buyer);
  await see(card(page, 'Stock'), 'SKU-0 0');
  await see(card(page, 'Orders so far'), 'Orders 3');
  await see(card(page, 'Buyers online'), 'Buyers 5');
  await see(card(page, 'Refusals so far, by reason'), 'All held 2');
  // From 3 on a scale of 10, down to the axis.
  expect(await card(page, 'Stock').locator('g path').getAttribute('d')).toMatch(/^M0 70.* 100$/);
  await review(page, 'live');

  await loseNextReply(page, 'adjustStock');
  await act(page, 'Restock', { 'Units to add': '2' });
  await see(page, 'It is safe to try again');
  await review(page, 'restock');
  await press(page.getByRole('dialog'), 'Restock');
  await see(page, 'The stock of SKU-0 is now 5.');

  await act(page, 'Pause');
  await see(page, 'The sale is paused.');
  await expect
    .poll(async () => outcomeOf(await shop.node.purchase(buyers[4])), { interval: 200 })
    .toBe('NOT_OPEN');
  await act(page, 'Resume');
  await act(page, 'Set entrance', { 'Percent of visitors': '40' });
  await see(card(page, 'Entrance'), '40%');
  await shop.node.admin('mutation { setEntrance(percent: 100) { entrancePercent } }');
  await act(page, 'End sale');
  await see(page, /^Ended$/);

  await page.context().setOffline(true);
  await see(page, 'What you see may be out of date.');
  await review(page, 'offline');
  await page.context().setOffline(false);
  await page.getByRole('alert').first().waitFor({ state: 'detached' });
});

it('counts who stands where in a fair line', async () => {
  const sale = await shop.createSale({ admission: 'FAIR_LINE', stock: 1 });
  const JOIN = 'mutation ($input: JoinLineInput!) { joinLine(input: $input) { __typename } }';
  const input = { saleId: sale.id, lines: [{ itemId: sale.items[0].id }] };
  await times(3, async () => shop.node.ask(JOIN, { input }, (await newBuyer()).jwt));
  const page = await openConsole(`sale?id=${sale.id}`);
  await expect
    .poll(() => card(page, 'The line').innerText())
    .toMatch(/Waiting\s2\sHaving their turn\s1\sOrdered\s0/);
  await review(page, 'line');
});

it('can still pause a sale while Redis is away', async () => {
  const node = await shop.addNode({ proxied: true, env: { FLASHGATE_LOG_LEVEL: 'silent' } });
  const sale = await shop.createSale();
  await node.redis.close();
  const page = await openConsole(`sale?id=${sale.id}`, { node });
  await see(page, 'Redis may be down.');
  await act(page, 'Pause');
  await see(page, /^Paused$/);
  await review(page, 'no-redis');
});

it('finds an order and its buyer, shows what happened, and refunds part of it', async () => {
  const sale = await shop.createSale({ limitPerBuyer: 3, price: 1290 });
  const buyer = await shop.node.enter(sale, MARKUP);
  const order = await shop.node.purchase(buyer, { lines: [{ itemId: sale.items[0].id, quantity: 3 }] });
  await shop.money.credit(buyer, 5000);
  await shop.money.pay(buyer, order);
  await shop.money.setAddress(order, { ...ADDRESS, line2: MARKUP });
  await shop.money.confirm(order, { reference: 'pi_twice', extraAmount: 500 });

  const page = await openConsole('orders');
  await see(page, MARKUP);
  await review(page, 'orders');
  await page.getByRole('searchbox').fill('pi_twice');
  await press(page, 'Find');
  await see(card(page, 'Address'), MARKUP);
  await see(card(page, 'What happened'), 'Order address changed');
  await press(page, 'Refund');
  await fill(page, { 'Units of SKU-0': '2' });
  await page.getByLabel('Put the units back on sale').check();
  await review(page, 'refund');
  await press(page.getByRole('dialog'), 'Refund');
  await see(page, '$25.80 is back in the wallet.');
  expect([await shop.money.balance(buyer), await shop.remaining(sale)]).toEqual([3710, [9]]);
  await press(page, 'Mark as sent');
  await see(page.getByRole('dialog'), 'To send: 1 × SKU-0');
  await press(page.getByRole('dialog'), 'Mark as sent');
  await see(card(page, 'What happened'), 'Order fulfilled');
  await review(page, 'order');

  await follow(page, MARKUP);
  await see(card(page, 'Wallet'), '$37.10');
  await see(card(page, 'Their orders'), '1 × SKU-0 (2 refunded)');
  await review(page, 'buyer');

  await follow(page, 'Owed back');
  await see(page, '$43.70');
  await review(page, 'owed-back');
  await act(page, 'Mark as given back');
  await see(page, 'You owe nothing back.');
});

it('cancels an expired order', async () => {
  const { order } = await heldOrder(shop);
  await expire(shop, order);
  const page = await openConsole(`order?id=${order.id}`);
  await act(page, 'Cancel order');
  await see(card(page, 'What happened'), 'Order cancelled');
});

it('lets a PAYMENTS key refund a free order without seeing its address', async () => {
  const order = await shop.node.purchase(await shop.node.enter(await shop.createSale({ price: 0 })));
  await shop.money.setAddress(order, ADDRESS);
  const page = await openConsole(`order?id=${order.id}`, { token: await keyWith(shop, 'PAYMENTS') });
  await see(card(page, 'Address'), 'a key with the scope ORDERS');
  await act(page, 'Refund', { 'Units of SKU-0': '1' });
  await see(page, 'The units are refunded.');
});

it('pages through and filters orders, and deals with a flagged cluster', async () => {
  const sale = await shop.createSale({ stock: 40 });
  const bots = await times(30, () => shop.node.enter(sale, undefined, { from: '203.0.113.9' }));
  const orders = await Promise.all(bots.map((bot) => shop.node.purchase(bot)));
  const page = await openConsole(`orders?sale=${sale.id}`);
  const rowCount = () => page.locator('tbody tr').count();
  await expect.poll(rowCount).toBe(25);
  await press(page, 'Older');
  await expect.poll(rowCount).toBe(5);
  await page.getByRole('searchbox').fill(orders[0].id);
  await press(page, 'Find');
  await act(page, 'Cancel order');
  await see(page, 'The order is cancelled.');
  await page.goBack();
  await page.getByLabel('Status', { exact: true }).selectOption('CANCELLED');
  await expect.poll(rowCount).toBe(1);

  const flagged = async () =>
    (await shop.node.admin(`{ flaggedClusters(saleId: "${sale.id}") { accounts } }`)).flaggedClusters;
  await expect.poll(flagged).toEqual([{ accounts: 30 }]);
  await page.goto(`${shop.node.origin}/console#/clusters?id=${sale.id}`);
  await see(page, 'Address 203.0.113.9');
  await review(page, 'clusters');
  await act(page, 'Cancel unpaid');
  await see(page, 'Cancelled 29 unpaid orders.');
  await act(page, 'Block network', { Reason: MARKUP });
  await see(page, 'Blocked 203.0.113.9.');
  await follow(page, 'Blocks');
  await see(page, MARKUP);
  await review(page, 'blocks');
  await act(page, 'Unblock');
  await see(page, 'Nobody is blocked.');

  await page.goto(`${shop.node.origin}/console#/buyer?id=${bots[1].id}`);
  await act(page, 'Block buyer');
  await expect
    .poll(async () => outcomeOf(await shop.node.purchase(bots[1])), { interval: 200 })
    .toBe('BLOCKED');
});

it('sends a failed webhook again, and shows what the audit finds', async () => {
  const statuses = [];
  const receiver = createServer((_request, response) => {
    statuses.push(statuses.length < 2 ? 500 : 200);
    response.writeHead(statuses.at(-1)).end();
  }).listen(0, '127.0.0.1');
  await once(receiver, 'listening');
  onTestFinished(() => receiver.close().closeAllConnections());
  await expect.poll(() => shop.sql('SELECT FROM outbox')).toEqual([]);
  await shop.node.admin(
    `mutation { addWebhookEndpoint(url: "http://127.0.0.1:${receiver.address().port}/hooks") { id } }`,
  );
  const { sale } = await heldOrder(shop);
  await expect.poll(() => shop.sql("SELECT FROM webhook_deliveries WHERE state = 'FAILED'")).toHaveLength(1);

  const page = await openConsole('webhooks');
  await see(page, 'after 2 attempts');
  await review(page, 'webhooks');
  await act(page, 'Send again');
  await expect.poll(() => statuses).toEqual([500, 500, 200]);

  await follow(page, 'Audit');
  await press(page, 'Run the audit');
  await see(page, 'Units and money add up');
  await shop.sql('UPDATE sale_items SET held = held + 1 WHERE sale_id = $1', [sale.id]);
  await press(page, 'Run the audit');
  // The reconciler may repair the gate at any moment, but never the counter.
  await see(
    page,
    (await shop.money.problems(sale)).find((problem) => problem.startsWith('Item')),
  );
  await review(page, 'audit');
});

it('shows a newcomer to the demo a rush, with one button and no sign-in', async () => {
  const args = [process.execPath, 'dist/src/cli/main.js', 'demo', '--crowd', '0'];
  const demo = await demoOf(launch(args, { FLASHGATE_DATA_DIR: scratchFolder() }));
  const page = await browser.newPage();
  await page.goto(new URL('/console', demo.url).href);
  await see(page, 'See a rush');
  await review(page, 'demo');
  await press(page, 'Release a crowd');
  await see(card(page, 'Buyers online'), /^Buyers [1-9]/);
  await see(card(page, 'Orders so far'), /^Orders [1-9]/);
  await see(card(page, 'Refusals so far, by reason'), /^Wrong answer [1-9]/);
  await review(page, 'rush');
});
