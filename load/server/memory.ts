import { randomUUID } from 'node:crypto';
import { program } from 'commander';
import { signBuyerJwt } from '../../src/cli/rehearsal/buyer-jwt.js';
import { wholeNumber } from '../../src/cli/run.js';
import { POLL_ACCESS } from '../../src/client/documents.js';
import { Driver, repeat } from '../support/driver.js';
import { liveMegabytes, type Node, WITH_PROBE } from '../support/nodes.js';
import { runScenario, type Stage, timeoutOption } from '../support/scenario.js';

const ROUNDS = 3;
const MAX_GROWTH_MB = 10;

const options = program
  .name('npm run load:memory --')
  .description(
    'Sends three rounds each of distinct documents, buyers and unknown ids. Fails if the last round still grows the heap.',
  )
  .option('--round <n>', 'requests in each round', wholeNumber(100_000, 1_000_000), 100_000)
  .addOption(timeoutOption(900))
  .parse()
  .opts<Record<'round' | 'timeout', number>>();

async function runMemory(stage: Stage): Promise<string[]> {
  const node = stage.nodes[0] as Node;
  const driver = new Driver(stage);
  const { id: saleId } = await driver.openSale(1, {});
  const floods: Record<string, () => Promise<unknown>> = {
    documents: () =>
      driver.call(`{ t${randomUUID().replaceAll('-', '')}: sale(id: "${saleId}") { title } }`, {}, ''),
    buyers: async () =>
      driver.call(POLL_ACCESS, { saleId }, await signBuyerJwt(stage.env.FLASHGATE_JWT_SECRET, randomUUID())),
    'unknown ids': () =>
      driver.call(
        'query ($id: ID!) { __typename sale(id: $id) { id } product(id: $id) { id } }',
        { id: randomUUID() },
        '',
      ),
  };
  console.log(`At the start: ${(await liveMegabytes(node)).toFixed(0)} MB live`);
  const problems: string[] = [];
  for (const [name, send] of Object.entries(floods)) {
    const megabytes: number[] = [];
    while (megabytes.length < ROUNDS) {
      await repeat((index) => index < options.round, send, 32);
      megabytes.push(await liveMegabytes(node));
      console.log(`After ${megabytes.length * options.round} ${name}: ${megabytes.at(-1)?.toFixed(0)} MB`);
    }
    const growth = (megabytes.at(-1) as number) - (megabytes.at(-2) as number);
    if (growth > MAX_GROWTH_MB)
      problems.push(`The last round of ${name} grew the heap by ${growth.toFixed(0)} MB.`);
  }
  return problems;
}

await runScenario({ ...options, nodeArgs: WITH_PROBE }, runMemory);
