import cluster, { type Worker } from 'node:cluster';
import { SetupError } from '../infra/errors.js';
import type { OnStop } from '../infra/lifetime.js';
import type { StoreUrls } from '../infra/stores.js';
import { log } from '../infra/telemetry/log.js';
import { sumWorkerMetrics } from '../infra/telemetry/worker-metrics.js';

const RESTART_MS = 1000;

export interface Workers {
  origin: string;
  allUp: Promise<unknown>;
}

/**
 * Runs this command in `count` processes that share one port, and replaces any that dies. It resolves when the first
 * one listens, because from then on a stop must wait for requests to finish.
 */
export async function startWorkers(count: number, urls: StoreUrls, onStop: OnStop): Promise<Workers> {
  const env = { DATABASE_URL: urls.databaseUrl, REDIS_URL: urls.redisUrl };
  const exits = new Map<Worker, Promise<unknown>>();
  let isUp = false;

  function fork(): Promise<string> {
    const worker = cluster.fork(env).on('error', () => {});
    exits.set(worker, new Promise((resolve) => worker.once('exit', resolve)));
    return new Promise((resolve, reject) => {
      worker.on('message', ({ origin }: { origin?: string }) => origin && resolve(origin));
      worker.once('exit', (code, signal) => {
        exits.delete(worker);
        reject(new SetupError('A worker exited before it listened.'));
        if (isUp) setTimeout(() => replace({ worker: worker.process.pid, code, signal }), RESTART_MS);
      });
    });
  }

  function replace(ended: object): void {
    if (!isUp) return;
    log.error(ended, 'A worker ended, and is being replaced.');
    fork().catch(() => {});
  }

  sumWorkerMetrics();
  onStop(() => {
    isUp = false;
    for (const worker of exits.keys()) worker.process.kill('SIGTERM');
    return Promise.all(exits.values());
  });
  // One worker starts first, so that a wrong setting is reported only once.
  const origin = await fork();
  isUp = true;
  return { origin, allUp: Promise.allSettled(Array.from({ length: count - 1 }, fork)) };
}
