import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parse } from 'csv-parse/sync';
import { beforeEach, expect, it } from 'vitest';
import { newBuyer } from '../support/api.ts';
import { scratchFolder } from '../support/scratch.ts';
import { inMs, useShop } from '../support/shop.ts';

const shop = useShop();
let folder: string;
beforeEach(() => {
  folder = scratchFolder();
});

const save = (name, content) => writeFileSync(join(folder, name), content);

function flashgate(line, env = { DATABASE_URL: shop.databaseUrl }) {
  return new Promise((done) => {
    const args = [resolve('dist/src/cli/main.js'), ...line.split(' ')];
    execFile(process.execPath, args, { cwd: folder, env, maxBuffer: 1e8 }, (error, stdout, stderr) =>
      done({ code: error?.code ?? 0, stdout, stderr }),
    );
  });
}

const failure = (message) => ({ code: 1, stdout: '', stderr: expect.stringMatching(message) });
const success = (message) => ({ code: 0, stdout: expect.stringMatching(message) });

const counts = () =>
  shop.sql('SELECT (SELECT count(*) FROM sales) AS sales, (SELECT count(*) FROM products) AS products');

/** As the public sees them, through the node's caches. */
async function itemsOf(id) {
  const { sale } = await shop.node.ask(
    `{ sale(id: "${id}") { items { sku label price stock product { name description } } } }`,
  );
  return sale.items.map(({ sku, label, price, stock, product }) => [
    sku,
    label,
    price,
    stock,
    product.name,
    product.description,
  ]);
}

const saleYaml = (title, price) => `
title: ${title}
startsAt: ${new Date(0).toISOString()}
endsAt: 2090-11-11 01:00 +08:00
currency: EUR
challenge: quiz
limitPerBuyer: 2
hideCounts: no
admission: fair_line
turnsPerSecond: 5
items:
  - { sku: 007, product: Mug, description: Holds tea, label: 42.50, price: ${price}, stock: 3 }
  - { sku: B, product: Mug, price: "1.299,00", stock: 0 }
questions:
  - { prompt: Legs of a spider?, answers: [8, eight] }
`;

it('creates a sale from YAML once, however often it runs, and not at all in a dry run', async () => {
  save('sale.yaml', saleYaml('Mugs', '12.90'));
  const before = await counts();
  expect(await flashgate('sale create sale.yaml --dry-run')).toEqual({
    code: 0,
    stdout: '',
    stderr: expect.stringMatching(/"007" \("42.50"\): 3 at 12.90 EUR.*dry run/s),
  });
  expect(await counts()).toEqual(before);

  const runs = await Promise.all([1, 2].map(() => flashgate('sale create sale.yaml')));
  const id = runs[0].stdout.trim();
  expect(runs).toMatchObject([success(id), success(id)]);
  expect(await itemsOf(id)).toEqual([
    ['007', '42.50', 1290, 3, 'Mug', 'Holds tea'],
    ['B', null, 129_900, 0, 'Mug', 'Holds tea'],
  ]);
  expect(
    await shop.node.admin(
      `{ sale(id: "${id}") { phase endsAt limitPerBuyer holdSeconds admission turnsPerSecond } questions(saleId: "${id}") { answers } }`,
    ),
  ).toEqual({
    sale: {
      phase: 'OPEN',
      endsAt: '2090-11-10T17:00:00.000Z',
      limitPerBuyer: 2,
      holdSeconds: 900,
      admission: 'FAIR_LINE',
      turnsPerSecond: 5,
    },
    questions: [{ answers: ['8', 'eight'] }],
  });

  save('sale.yaml', saleYaml('Mugs', '13.90'));
  expect(await flashgate('sale create sale.yaml')).toEqual(failure(`other content, made the sale ${id}`));
  expect(await counts()).toEqual([
    { sales: String(+before[0].sales + 1), products: String(+before[0].products + 1) },
  ]);
});

it('creates a sale from JSON that names CSV files', async () => {
  const settings = {
    title: 'Tea',
    startsAt: inMs(60_000),
    endsAt: inMs(120_000),
    currency: 'jpy',
    challenge: 'QUIZ',
  };
  save('sale.json', JSON.stringify({ ...settings, items: 'items.csv', questions: 'quiz.csv' }, null, '\t'));
  save('items.csv', 'sku,product,price,stock\nT,抹茶,"¥1,200",9');
  save('quiz.csv', 'question,answer\n1+1?,2');
  const id = (await flashgate('sale create sale.json')).stdout.trim();
  expect(await itemsOf(id)).toEqual([['T', null, 1200, 9, '抹茶', '']]);
  expect(await shop.node.admin(`{ questions(saleId: "${id}") { prompt } }`)).toEqual({
    questions: [{ prompt: '1+1?' }],
  });
});

it.each([
  [
    'a price that could be minor units',
    saleYaml('Bad', '1290'),
    /item 1: price 1290 could be whole EUR or minor units/,
  ],
  [
    'a misspelt field and a time with no offset',
    saleYaml('Bad', '1.00').replace('limitPer', 'limitsPer').replace('+08:00', ''),
    /endsAt: .*an offset.*Did you mean "limitPerBuyer"/s,
  ],
  [
    'what the API refuses',
    saleYaml('Bad', '1.00').replace('quiz', 'turnstile'),
    /^sale.yaml: challenge needs FLASHGATE_TURNSTILE_SITE_KEY/,
  ],
])('refuses a sale file with %s, and leaves no product behind', async (_name, content, message) => {
  save('sale.yaml', content);
  const before = await counts();
  expect(await flashgate('sale create sale.yaml')).toEqual(failure(message));
  expect(await counts()).toEqual(before);
});

it('imports items into a sale that a node is showing, and removes others only when told to', async () => {
  const sale = await shop.createSale({ stock: [1, 2], startsAt: inMs(600_000) });
  const before = await itemsOf(sale.id);
  save('items.csv', 'SKU;Product;Price;Stock\nSKU-1;;7,50;20\nNEW;Sock;1;3');
  expect(await flashgate(`import items ${sale.id} items.csv --dry-run`)).toMatchObject(
    success(/1 added, 1 changed, 0 removed; 3 in all.*dry run/s),
  );
  expect(await shop.remaining(sale)).toEqual([1, 2]);

  await flashgate(`import items ${sale.id} items.csv`);
  const imported = [
    ['SKU-1', null, 750, 20, 'Shoe', ''],
    ['NEW', null, 100, 3, 'Sock', ''],
  ];
  await expect.poll(() => itemsOf(sale.id)).toEqual([before[0], ...imported]);
  const afterFirst = await counts();
  expect(await flashgate(`import items ${sale.id} items.csv --replace`)).toMatchObject(
    success('0 added, 0 changed, 1 removed'),
  );
  await expect.poll(() => itemsOf(sale.id)).toEqual(imported);
  expect(await counts()).toEqual(afterFirst);
});

it('matches a SKU that came padded through the API, and a list of ids as shops export them', async () => {
  const [item] = (await shop.saleInput()).items;
  const sale = await shop.createSale({ items: [{ ...item, sku: 'CAP-1 ' }], presale: {} });
  save('items.csv', 'sku,label,price,stock\n"CAP-1 ",Red,5.00,10');
  expect(await flashgate(`import items ${sale.id.toUpperCase()} items.csv`)).toMatchObject(
    success('0 added, 1 changed, 0 removed; 1 in all'),
  );
  save('list.csv', "Customer ID\n'712345");
  await flashgate(`import presale ${sale.id} list.csv`);
  const buyer = await newBuyer('712345');
  await expect
    .poll(async () => (await shop.node.access(buyer, sale)).state, { interval: 200 })
    .toBe('GRANTED');
});

it('keeps none of the rows when one would wrong the buyers of an open sale', async () => {
  const sale = await shop.createSale({ stock: [1, 2] });
  const before = await counts();
  save('items.csv', 'sku,product,label,price,stock\nSKU-0,Shoe,Left,5.00,1\nSKU-1,Boot,Right,5.00,2');
  expect(await flashgate(`import items ${sale.id} items.csv`)).toEqual(
    failure('^items.csv, row 3: productId cannot change once the sale is open'),
  );
  expect(await counts()).toEqual(before);
  expect(await shop.sql('SELECT label FROM sale_items WHERE sale_id = $1', [sale.id])).toEqual([
    { label: null },
    { label: null },
  ]);
});

it('imports questions, and a second run leaves the challenges that buyers hold good', async () => {
  const sale = await shop.createSale({
    challenge: 'QUIZ',
    questions: [{ prompt: 'Old?', answers: ['old'] }],
  });
  const buyer = await shop.node.enter(sale);
  expect((await shop.node.challenge(buyer, sale)).prompt).toBe('Old?');
  save('quiz.csv', 'question,answer\nNew?,new');
  expect(await flashgate(`import questions ${sale.id} quiz.csv --replace`)).toMatchObject(
    success('1 added, 0 changed, 1 removed'),
  );
  await expect
    .poll(async () => (await shop.node.challenge(buyer, sale)).prompt, { interval: 200 })
    .toBe('New?');
  const challenge = await shop.node.challenge(buyer, sale);
  expect(await flashgate(`import questions ${sale.id} quiz.csv`)).toMatchObject(
    success('0 added, 0 changed'),
  );
  // An edit through the node has it read the sale afresh.
  await shop.updateSale(sale, { title: 'Again' });
  expect(await shop.node.purchase(buyer, { challengeId: challenge.id, answer: 'new' })).toMatchObject({
    status: 'HELD',
  });
});

it('imports a presale list whole or not at all, and running nodes admit by it', async () => {
  const sale = await shop.createSale({ presale: {} });
  const stateOf = async (id) => (await shop.node.access(await newBuyer(id), sale)).state;
  const listed = async () =>
    (await shop.sql('SELECT count(*)::int FROM presale_buyers WHERE sale_id = $1', [sale.id]))[0].count;
  expect(await stateOf('b60000')).toBe('NOT_ELIGIBLE');
  save('list.csv', `Buyer ID\n${Array.from({ length: 60_001 }, (_, index) => `b${index}`).join('\n')}\nb0`);

  // Postgres refuses the last row, after an earlier statement has written 50,000.
  await shop.sql(`ALTER TABLE presale_buyers ADD CONSTRAINT fault CHECK (buyer_id <> 'b60000')`);
  expect((await flashgate(`import presale ${sale.id} list.csv`)).code).toBe(1);
  expect(await listed()).toBe(0);
  await shop.sql('ALTER TABLE presale_buyers DROP CONSTRAINT fault');

  expect(await flashgate(`import presale ${sale.id} list.csv`)).toMatchObject(
    success('60001 added, 0 removed; 60001 in all'),
  );
  await expect.poll(() => stateOf('b60000'), { interval: 200 }).toBe('GRANTED');
  save('list.csv', "buyer\nb1\n'0042");
  expect(await flashgate(`import presale ${sale.id} list.csv --replace`)).toMatchObject(
    success('1 added, 60000 removed; 2 in all'),
  );
  await expect.poll(() => stateOf('b60000'), { interval: 200 }).toBe('NOT_ELIGIBLE');
  expect(await stateOf('0042')).toBe('GRANTED');
});

it("exports orders for a spreadsheet, where no buyer's text is a formula or loses digits", async () => {
  const sale = await shop.createSale({ stock: [5, 5], price: 1290, limitPerBuyer: 5 });
  const buyer = await shop.node.enter(sale, '123456789012345678');
  const lines = sale.items.map(({ id }, index) => ({ itemId: id, quantity: index + 2 }));
  const order = await shop.node.purchase(buyer, { lines });
  const held = await shop.node.purchase(await shop.node.enter(sale, 'a\n=1+1'));
  const address = {
    name: '=HYPERLINK("x")',
    line1: '1;=2+2,@3',
    line2: ' -1',
    city: '上海',
    region: 'MAR-1',
    postalCode: '01234',
    country: 'CN',
    phone: '+86 21 5555',
  };
  await shop.node.admin(
    `mutation ($id: ID!, $address: AddressInput!, $item: ID!) {
      setOrderAddress(orderId: $id, address: $address) { __typename }
      confirmPayment(input: { orderId: $id, reference: "pi_1", amount: 6450, currency: "USD" }) { id }
      refundOrder(orderId: $id, lines: [{ itemId: $item }], restock: true, idempotencyKey: "r") { __typename } }`,
    { id: order.id, address, item: sale.items[0].id },
  );

  const { stdout } = await flashgate(`export orders ${sale.id}`);
  expect(stdout).toMatch(/^\ufeffOrder ID,.*Phone\r\n/);
  const rows = parse(stdout, { bom: true, columns: true });
  expect(rows).toMatchObject([
    {
      'Order ID': order.id,
      'Placed (UTC)': order.createdAt.slice(0, 19).replace('T', ' '),
      Status: 'PAID',
      'Buyer ID': "'123456789012345678",
      Quantity: '2',
      'Unit price': '12.90',
      'Line total': '25.80',
      'Refunded amount': '12.90',
      'Payment reference': 'pi_1',
      Name: `'=HYPERLINK("x")`,
      'Address 2': "' -1",
      City: '上海',
      Region: "'MAR-1",
      'Postal code': "'01234",
      Phone: "'+86 21 5555",
    },
    { 'Order ID': order.id, SKU: 'SKU-1', 'Line total': '38.70', 'Refunded quantity': '0' },
    { 'Order ID': held.id, Status: 'HELD', Name: '' },
  ]);

  await flashgate(`export orders ${sale.id} --semicolons --status PAID -o paid.csv`);
  const paid = readFileSync(join(folder, 'paid.csv'), 'utf8');
  expect(parse(paid, { bom: true, columns: true, delimiter: ';' }).map((row) => row['Line total'])).toEqual([
    '25,80',
    '38,70',
  ]);
  expect([readdirSync(folder), statSync(join(folder, 'paid.csv')).mode & 0o777]).toEqual([
    ['paid.csv'],
    0o600,
  ]);

  // Each as a spreadsheet reads it that expects the other delimiter.
  const cells = [...stdout.split(/[;\r\n]/), ...paid.split(/[,\r\n]/)];
  expect(cells.filter((cell) => /^[\s"]*[=+\-@]/.test(cell))).toEqual([]);
});

it('exports every order of a long sale once, oldest first', async () => {
  const sale = await shop.createSale();
  const order = await shop.node.purchase(await shop.node.enter(sale));
  await shop.sql(
    `INSERT INTO orders (id, sale_id, buyer_id, idempotency_key, lines, total, currency, status, created_at, updated_at, paid_from_wallet, history)
     SELECT gen_random_uuid(), sale_id, n, n, lines, total, currency, 'CANCELLED', now(), now(), false, history
     FROM orders, generate_series(1, 2500) n WHERE id = $1`,
    [order.id],
  );
  const rows = parse((await flashgate(`export orders ${sale.id}`)).stdout, { bom: true, columns: true });
  expect(rows.map((row) => row['Order ID'])).toEqual(await shop.orderIds(sale));
});

it('never makes a new database to work on, and names a sale that is not there', async () => {
  expect(await flashgate('export orders x', { FLASHGATE_DATA_DIR: folder })).toEqual(
    failure('DATABASE_URL is not set'),
  );
  expect(await flashgate('export orders x -o out.csv')).toEqual(failure('There is no sale x'));
  expect(readdirSync(folder)).toEqual([]);
});
