// One of the processes that compete for the stock. It reports when it is ready, and buys when it receives a message.
import { once } from 'node:events';
import { repeat } from '../../support/driver.js';
import { openLab, type Plan, STRATEGIES, type WorkerResult } from './lab.js';

const plan = JSON.parse(process.env.PLAN as string) as Plan;
const result: WorkerResult = { sold: 0, retries: 0, latenciesMs: [] };
const lab = openLab(plan, result);
const take = await STRATEGIES[plan.name].start(lab);
await Promise.all(Array.from({ length: plan.lanes }, () => lab.db.query('SELECT')));
process.send?.('ready');

await once(process, 'message');
async function buy(index: number): Promise<void> {
  const startedAtMs = performance.now();
  if (await take(`${process.pid}-${index}`)) result.sold++;
  result.latenciesMs.push(performance.now() - startedAtMs);
}
await repeat((index) => index < plan.buyers, buy, plan.lanes);
process.send?.(result);
