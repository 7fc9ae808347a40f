// A thread of its own, so that sending the flood does not hold up the ordinary buyers' clients.
import { setTimeout as sleep } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import type { Nginx } from '../../support/nginx.js';
import { until } from '../../support/until.js';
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
let [sent, attempts] = [0, 0];

function count(outcome: string): void {
  attempts++;
  outcomes.set(outcome, (outcomes.get(outcome) ?? 0) + 1);
}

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
const lanes = identities.flatMap((identity) =>
  Array<Source>(Math.ceil(perSource)).fill(new Source(nginx, identity, count)),
);
// TLS handshakes are slow, and the buyers are to meet the flood at its full strength.
if (!flood.connects) await Promise.all(lanes.map((source) => source.warmUp()));
outcomes.clear();
for (const source of lanes) void keepFlooding(source);
if (flood.connects) await until('the flood has connected', () => attempts >= lanes.length);
parentPort?.on('message', () => parentPort?.postMessage(outcomes));
parentPort?.postMessage('started');
