import type { Figures, Harness } from '../harness.js';
import type { ServerName } from '../servers.js';
import { measureIdle } from './idle.js';
import { timePairs } from './pairs.js';
import { timePushes } from './pushes.js';
import { timeRush } from './rush.js';
import { timeDebits, timeOrders, timeQueries, timeRefusals } from './throughput.js';

export interface Workload {
  title: string;
  /** The servers that Flashgate is compared with. */
  peers: ServerName[];
  /** It runs only if it is asked for. */
  isExtra?: boolean;
  run(harness: Harness): Promise<Figures>;
}

export const WORKLOADS = {
  rush: { title: 'A whole sale, through nginx', peers: ['baseline', 'apollo', 'mercurius'], run: timeRush },
  pairs: { title: 'Purchase and payment, through nginx', peers: ['eight'], run: timePairs },
  orders: { title: 'Durable orders, at the node', peers: ['mercurius', 'guarded'], run: timeOrders },
  refusals: { title: 'Refusals once sold out, at the node', peers: ['mercurius'], run: timeRefusals },
  queries: { title: 'Sale queries, at the node', peers: ['mercurius', 'bare'], run: timeQueries },
  captcha: {
    title: 'A captcha to every socket, at the node',
    peers: [],
    run: (harness) => timePushes(harness, 'CAPTCHA'),
  },
  quiz: {
    title: 'A quiz to every socket, at the node',
    peers: [],
    run: (harness) => timePushes(harness, 'QUIZ'),
  },
  idle: { title: 'An idle worker', peers: [], run: measureIdle },
  tokens: {
    title: 'A token to every socket, at the node',
    peers: ['apollo', 'mercurius'],
    isExtra: true,
    run: (harness) => timePushes(harness, 'NONE'),
  },
  lone: {
    title: 'A lone purchase, at the node',
    peers: ['mercurius'],
    isExtra: true,
    run: (harness) => timeOrders(harness, { concurrency: 1, pauseMs: 10 }),
  },
  debits: {
    title: 'Debits of one wallet, at the node',
    peers: ['mercurius'],
    isExtra: true,
    run: timeDebits,
  },
} satisfies Record<string, Workload>;
export type WorkloadName = keyof typeof WORKLOADS;
