import type { ServerName } from './servers.js';
import type { WorkloadName } from './workloads/index.js';

export type FigureName = [WorkloadName, ServerName, figure: string];

/** A limit on a figure's median, or on the ratio of two medians. */
export interface Target {
  label: string;
  of: FigureName;
  over?: FigureName;
  bound: 'at least' | 'at most';
  limit: number;
}

/** How many times less of something Flashgate needs than a peer. */
const less = (label: string, [workload, peer, figure]: FigureName, limit: number): Target => ({
  label,
  of: [workload, peer, figure],
  over: [workload, 'flashgate', figure],
  bound: 'at least',
  limit,
});

/** How many times more calls Flashgate answers than a peer. */
const more = (label: string, workload: WorkloadName, peer: ServerName, limit: number): Target => ({
  label,
  of: [workload, 'flashgate', 'calls a second'],
  over: [workload, peer, 'calls a second'],
  bound: 'at least',
  limit,
});

const atMost = (label: string, limit: number, of: FigureName, over?: FigureName): Target => ({
  label,
  of,
  over,
  bound: 'at most',
  limit,
});

const eightNodes = (rate: number, limit: number): Target =>
  atMost(
    `Time for a pair at ${rate}/s, 8 nodes against 1`,
    limit,
    ['pairs', 'eight', `pair at ${rate}/s, ms`],
    ['pairs', 'flashgate', `pair at ${rate}/s, ms`],
  );

const payment = (rate: number, server: ServerName, nodes: string): Target =>
  atMost(
    `Time to pay against time to buy, ${rate}/s on ${nodes}`,
    1.5,
    ['pairs', server, `payment at ${rate}/s, ms`],
    ['pairs', server, `purchase at ${rate}/s, ms`],
  );

export const TARGETS: Target[] = [
  less('Speed of a whole sale, against the baseline', ['rush', 'baseline', 'last answer, ms'], 3),
  less('Speed of a whole sale, against Apollo', ['rush', 'apollo', 'last answer, ms'], 5),
  less('Speed of a whole sale, against Mercurius', ['rush', 'mercurius', 'last answer, ms'], 2),
  eightNodes(40, 1.5),
  eightNodes(1000, 2),
  ...[40, 1000].flatMap((rate) => [payment(rate, 'flashgate', '1 node'), payment(rate, 'eight', '8 nodes')]),
  more('Orders, against Mercurius that trusts Redis', 'orders', 'mercurius', 2),
  more('Orders, against Mercurius that guards stock', 'orders', 'guarded', 25),
  more('Refusals, against Mercurius', 'refusals', 'mercurius', 2),
  atMost('Store calls a second while refusing', 500, ['refusals', 'flashgate', 'store calls a second']),
  more('Queries, against Mercurius', 'queries', 'mercurius', 2.5),
  atMost(
    'Time for captchas, against quizzes',
    1.5,
    ['captcha', 'flashgate', 'last buyer, ms'],
    ['quiz', 'flashgate', 'last buyer, ms'],
  ),
  atMost('Memory of an idle worker, MB', 130, ['idle', 'flashgate', 'resident memory, MB']),
  atMost('Postgres connections of an idle worker', 8, ['idle', 'flashgate', 'Postgres connections']),
  atMost('Postgres connections after a sale', 8, ['rush', 'flashgate', 'Postgres connections']),
  less('Speed of pushing tokens, against Apollo', ['tokens', 'apollo', 'last buyer, ms'], 3),
  less('Sockets in the same memory, against Apollo', ['tokens', 'apollo', 'memory for a socket, bytes'], 2),
  atMost(
    'Time for a lone purchase, against Mercurius',
    1.5,
    ['lone', 'flashgate', 'median, ms'],
    ['lone', 'mercurius', 'median, ms'],
  ),
  more('Debits, against Mercurius', 'debits', 'mercurius', 5),
];
