import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { createReadStream, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { program } from 'commander';
import { signBuyerJwt } from '../../src/cli/rehearsal/buyer-jwt.js';
import { wholeNumber } from '../../src/cli/run.js';
import { type Access, POLL_ACCESS } from '../../src/client/documents.js';
import { packageFile } from '../../src/infra/package-files.js';
import { Driver } from '../support/driver.js';
import { queryOnce, throwawayFolder } from '../support/nodes.js';
import { runScenario, type Stage, timeoutOption } from '../support/scenario.js';

/** Far less than the rows take, so an export that kept them would die. */
const SMALL_HEAP = '--max-old-space-size=128';

const options = program
  .name('npm run load:files --')
  .description(
    'Imports a presale list and exports orders with the command line, and counts the rows of both.',
  )
  .option('--rows <n>', 'buyers on the list, and orders', wholeNumber(1, 1_000_000), 1_000_000)
  .addOption(timeoutOption(900))
  .parse()
  .opts<Record<'rows' | 'timeout', number>>();

/** Cancelled, so that they hold no stock and the audit still adds up. */
const INSERT_ORDERS = `
  INSERT INTO orders (id, sale_id, buyer_id, idempotency_key, lines, total, currency, status, created_at, updated_at,
    paid_from_wallet, address, history)
  SELECT gen_random_uuid(), i.sale_id, 'buyer-' || n, 'first',
    jsonb_build_array(jsonb_build_object('itemId', i.id, 'sku', i.sku, 'quantity', 1, 'unitPrice', i.price)),
    i.price, 'USD', 'CANCELLED', now(), now(), false,
    jsonb_build_object('name', '买家 ' || n, 'line1', n || ' Main Street', 'city', 'Hangzhou', 'postalCode', '031000', 'country', 'CN'),
    '[{"version": 1, "event": "ORDER_CREATED", "status": "HELD", "actor": "BUYER", "at": 0},
      {"version": 2, "event": "ORDER_CANCELLED", "status": "CANCELLED", "actor": "BUYER", "at": 0}]'
  FROM (SELECT * FROM sale_items WHERE sale_id = $1 LIMIT 1) i, generate_series(1, $2) n`;

async function timeCommand(stage: Stage, args: string[], nodeArgs: string[] = []): Promise<void> {
  const probe = new URL('../support/peak-probe.js', import.meta.url).href;
  const startedAtMs = performance.now();
  const { stdout, stderr } = await promisify(execFile)(
    process.execPath,
    [...nodeArgs, '--import', probe, packageFile('dist/src/cli/main.js'), ...args],
    { env: stage.env },
  );
  const seconds = ((performance.now() - startedAtMs) / 1000).toFixed(1);
  console.log(`${args.slice(0, 2).join(' ')}: ${seconds} s, ${stderr.trim()}. ${stdout.trim()}`);
}

async function runFiles(stage: Stage): Promise<string[]> {
  const { rows } = options;
  const folder = throwawayFolder(stage.onStop);
  const [list, orders] = [join(folder, 'list.csv'), join(folder, 'orders.csv')];
  const driver = new Driver(stage);
  const { id } = await driver.openSale(1, { presale: {} });

  const buyerIds = Array.from({ length: rows }, () => randomUUID());
  writeFileSync(list, `Buyer ID\n${buyerIds.join('\n')}`);
  const jwt = await signBuyerJwt(stage.env.FLASHGATE_JWT_SECRET, buyerIds.at(-1) as string);
  const isAdmitted = async (): Promise<boolean> =>
    (await driver.call<Access>(POLL_ACCESS, { saleId: id }, jwt)).state === 'GRANTED';
  if (await isAdmitted()) return ['A buyer was admitted before the import.'];
  await timeCommand(stage, ['import', 'presale', id, list]);
  const importedAtMs = performance.now();
  while (!(await isAdmitted())) await sleep(100);
  console.log(
    `The node admitted the last buyer ${((performance.now() - importedAtMs) / 1000).toFixed(1)} s later.`,
  );
  await timeCommand(stage, ['import', 'presale', id, list, '--replace']);
  const [listed] = await queryOnce<{ count: number }>(
    stage.env.DATABASE_URL,
    'SELECT count(*)::int FROM presale_buyers',
  );

  await queryOnce(stage.env.DATABASE_URL, INSERT_ORDERS, [id, rows]);
  await timeCommand(stage, ['export', 'orders', id, '--output', orders], [SMALL_HEAP]);
  let exported = 0;
  for await (const line of createInterface({ input: createReadStream(orders) }))
    if (line.includes(`,buyer-${exported + 1},`)) exported++;

  return Object.entries({ listed: listed?.count, exported }).flatMap(([what, count]) =>
    count === rows ? [] : `${count} of ${rows} rows were ${what}.`,
  );
}

await runScenario({ ...options, servers: 1 }, runFiles);
