import { fork } from 'node:child_process';
import { once } from 'node:events';
import type { SampleSale } from '../../../src/cli/rehearsal/sample-sale.js';
import { killOnExit } from '../nodes.js';
import type { Stage } from '../scenario.js';
import { until } from '../until.js';
import type { AudienceWorker, WorkerPlan, WorkerReport } from './worker.js';

/** Below the common limit of 20,000 open files per process. */
export const SOCKETS_PER_PROCESS = 15_000;

/** Runs a method of `AudienceWorker` in every process, and gives what each returned. */
export type Audience = <Name extends keyof AudienceWorker>(
  method: Name,
) => Promise<Awaited<ReturnType<AudienceWorker[Name]>>[]>;

export const buyerIdOf = (saleId: string, index: number): string => `${saleId.slice(0, 8)}-${index}`;

/** Subscribes `size` buyers from as many processes as that takes, each with a loopback address of its own. */
export async function gatherAudience(
  { urls, env, onStop }: Stage,
  sale: SampleSale,
  size: number,
): Promise<Audience> {
  const processes = Math.ceil(size / SOCKETS_PER_PROCESS);
  const children = Array.from({ length: processes }, (_, n) => {
    const plan: WorkerPlan = {
      url: urls[n % urls.length] as string,
      localAddress: `127.0.0.${2 + n}`,
      secrets: env,
      sale,
      from: Math.floor((n * size) / processes),
      to: Math.floor(((n + 1) * size) / processes),
    };
    const child = fork(new URL('./worker-process.js', import.meta.url), {
      env: { PLAN: JSON.stringify(plan) },
    });
    const exited = killOnExit(child, 'SIGKILL');
    onStop(() => child.kill('SIGKILL') && exited);
    return { child, exited };
  });
  const audience: Audience = (method) =>
    Promise.all(
      children.map(async ({ child, exited }) => {
        child.send(method);
        const died = exited.then(() => Promise.reject(new Error('A process of the audience died.')));
        return (await Promise.race([once(child, 'message'), died]))[0].result;
      }),
    );
  await audience('gather');
  return audience;
}

export async function reportOf(audience: Audience): Promise<WorkerReport> {
  return (await audience('report')).reduce((a, b) => ({
    notified: a.notified + b.notified,
    lastNotifiedAtMs: Math.max(a.lastNotifiedAtMs, b.lastNotifiedAtMs),
    tokens: a.tokens + b.tokens,
    pushes: a.pushes + b.pushes,
    lostSockets: a.lostSockets + b.lostSockets,
    orderIds: a.orderIds.concat(b.orderIds),
    latenciesMs: a.latenciesMs.concat(b.latenciesMs),
  }));
}

export const untilAllNotified = (audience: Audience, size: number): Promise<WorkerReport> =>
  until('every buyer has been notified of the start', async () => {
    const report = await reportOf(audience);
    return report.notified === size ? report : undefined;
  });
