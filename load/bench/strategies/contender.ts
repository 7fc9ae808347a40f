// One of the processes that contend for the stock. It says when it is ready, and buys when it is told to.
import { once } from 'node:events';
import { repeat } from '../../support/driver.js';
import { openLab, type Plan, STRATEGIES, type Tried } from './lab.js';

const plan = JSON.parse(process.env.PLAN as string) as Plan;
const tried: Tried = { sold: 0, retries: 0, latenciesMs: [] };
const lab = openLab(plan, tried);
const take = await STRATEGIES[plan.name].start(lab);
await Promise.all(Array.from({ length: plan.lanes }, () => lab.db.query('SELECT')));
process.send?.('ready');

await once(process, 'message');
async function buy(index: number): Promise<void> {
  const startedAtMs = performance.now();
  if (await take(`${process.pid}-${index}`)) tried.sold++;
  tried.latenciesMs.push(performance.now() - startedAtMs);
}
await repeat((index) => index < plan.buyers, buy, plan.lanes);
process.send?.(tried);
