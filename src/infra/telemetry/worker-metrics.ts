import cluster, { type Worker } from 'node:cluster';
import type { EventEmitter } from 'node:events';
import { AggregatorRegistry, type Registry } from 'prom-client';
import { Unavailable } from '../errors.js';
import { registry } from './metrics.js';

/** If a worker takes longer than this to report, its previous report is used. */
const REPORT_MS = 1000;

type Report = Awaited<ReturnType<Registry['getMetricsAsJSON']>>;
type Message =
  { metrics: 'report?' | 'sum?' } | { metrics: 'report'; report: Report } | { metrics: 'sum'; text: string };

function nextMessage<Kind extends Message['metrics']>(
  from: EventEmitter,
  kind: Kind,
  withinMs: number,
): Promise<Extract<Message, { metrics: Kind }> | undefined> {
  return new Promise((resolve) => {
    const finish = (message?: Extract<Message, { metrics: Kind }>): void => {
      clearTimeout(timer);
      from.off('message', onMessage);
      resolve(message);
    };
    const onMessage = (message: Message): unknown => message.metrics === kind && finish(message as never);
    const timer = setTimeout(finish, withinMs);
    from.on('message', onMessage);
  });
}

const send = (worker: Worker | undefined, message: Message): unknown => worker?.send(message, () => {});

/** In the primary: sums the workers' metrics for whichever of them is scraped. */
export function sumWorkerMetrics(): void {
  const reports = new Map<Worker, Report>();
  /** Without these totals a counter would fall when a worker exits, and Prometheus would see a reset. */
  let ofExitedWorkers: Report = [];
  const sum = (parts: Report[]): Registry => AggregatorRegistry.aggregate(parts);

  cluster.on('exit', async (worker) => {
    const totals = (reports.get(worker) ?? []).filter(({ type }) => String(type) !== 'gauge');
    ofExitedWorkers = await sum([ofExitedWorkers, totals]).getMetricsAsJSON();
    reports.delete(worker);
  });
  cluster.on('message', async (sender, message: Message) => {
    if (message.metrics === 'report') reports.set(sender, message.report);
    if (message.metrics !== 'sum?') return;
    const workers = Object.values(cluster.workers ?? {}) as Worker[];
    for (const worker of workers) send(worker, { metrics: 'report?' });
    await Promise.all(workers.map((worker) => nextMessage(worker, 'report', REPORT_MS)));
    send(sender, { metrics: 'sum', text: await sum([ofExitedWorkers, ...reports.values()]).metrics() });
  });
}

/** Returns a function that reads the metrics of all this node's workers as text. `refresh` runs before each report. */
export function reportMetrics(refresh: () => void): () => Promise<string> {
  const { worker } = cluster;
  if (!worker)
    return () => {
      refresh();
      return registry.metrics();
    };
  worker.on('message', async (message: Message) => {
    if (message.metrics !== 'report?') return;
    refresh();
    send(worker, { metrics: 'report', report: await registry.getMetricsAsJSON() });
  });
  return async () => {
    send(worker, { metrics: 'sum?' });
    const sum = await nextMessage(worker, 'sum', 3 * REPORT_MS);
    if (!sum) throw new Unavailable('The primary process did not answer.');
    return sum.text;
  };
}
