// A thread of its own, so that sending the flood does not hold up the ordinary buyers' clients.
import { setTimeout as sleep } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import type { Nginx } from '../../support/nginx.js';
import { FLOODS, type Flood, type Targets } from './floods.js';
import { type Identity, Source } from './source.js';

const CONNECTIONS = 128;
const MIN_CONNECTIONS_PER_SOURCE = 8;

export interface FloodOrder {
  name: string;
  nginx: Nginx;
  targets: Targets;
  identities: Identity[];
}

const { name, nginx, targets, identities } = workerData as FloodOrder;
const flood = FLOODS[name] as Flood;
const outcomes = new Map<string, number>();
const count = (outcome: string): void => void outcomes.set(outcome, (outcomes.get(outcome) ?? 0) + 1);
let sent = 0;

async function keepFlooding(source: Source): Promise<never> {
  for (;;) {
    await flood.send(source, targets, sent++).catch(() => {
      count('failed');
      return sleep(1);
    });
  }
}

const perSource = Math.max(
  (flood.connections ?? CONNECTIONS) / identities.length,
  MIN_CONNECTIONS_PER_SOURCE,
);
for (const identity of identities) {
  const source = new Source(nginx, identity, count);
  for (let connection = 0; connection < perSource; connection++) void keepFlooding(source);
}
parentPort?.on('message', () => parentPort?.postMessage(outcomes));
parentPort?.postMessage('started');
