import { setTimeout as sleep } from 'node:timers/promises';
import { queryOnce } from '../nodes.js';
import type { StoreProxy } from '../proxy.js';
import type { Topology } from '../stores/redis-farm.js';
import type { RedisProcess } from '../stores/redis-process.js';
import { until } from '../until.js';
import type { Dice } from './dice.js';
import type { Rig, Seat } from './rig.js';

/** Found in the statement that places orders, in every COMMIT, and in a claim. */
const [PLACING, COMMITTING, CLAIMING] = ['deadline_ms":', 'COMMIT\0', ':wrong'];

interface Fault {
  /** A run has at most one fault of each kind, so that none has to undo another. */
  kind: 'process' | 'redis' | 'postgres' | 'wire' | 'clock';
  only?: Topology[];
  /** Resolves when all is reachable again. */
  strike(rig: Rig, dice: Dice, forMs: number): Promise<unknown>;
}

const anApiSeat = ({ seats }: Rig, dice: Dice): Seat => seats[dice.between(0, 1)] as Seat;

const leaderOf = ({ postgres, seats }: Rig): Promise<Seat> =>
  until('a node leads', async () => {
    const [lease] = await queryOnce<{ holder: string }>(postgres.url, 'SELECT holder FROM lease');
    return seats.find(({ node }) => lease?.holder.includes(`:${node.process.pid}:`));
  });

async function kill(seat: Seat, forMs: number): Promise<void> {
  await seat.node.kill('SIGKILL');
  await sleep(forMs / 2);
  await seat.start();
}

async function freeze({ node }: Seat, forMs: number): Promise<void> {
  node.process.kill('SIGSTOP');
  await sleep(forMs);
  node.process.kill('SIGCONT');
}

async function repeatedly(forMs: number, act: () => Promise<unknown>): Promise<void> {
  for (const endMs = performance.now() + forMs; performance.now() < endMs; await sleep(200)) await act();
}

const onEach = (servers: RedisProcess[], ...command: [string, ...(string | number)[]]): Promise<unknown> =>
  Promise.all(servers.map((server) => server.call(...command)));

async function loseReplies(
  proxies: (StoreProxy | undefined)[],
  texts: string[],
  forMs: number,
): Promise<void> {
  await repeatedly(forMs, async () => {
    for (const proxy of proxies) {
      proxy?.disarm();
      for (const text of texts) void proxy?.loseReply(text);
    }
  });
  for (const proxy of proxies) proxy?.disarm();
}

export const FAULTS: Record<string, Fault> = {
  'API killed': { kind: 'process', strike: (rig, dice, forMs) => kill(anApiSeat(rig, dice), forMs) },
  'API frozen': { kind: 'process', strike: (rig, dice, forMs) => freeze(anApiSeat(rig, dice), forMs) },
  'leader killed': { kind: 'process', strike: async (rig, _dice, forMs) => kill(await leaderOf(rig), forMs) },
  // For longer than its lease, so that it wakes beside its successor.
  'leader frozen': { kind: 'process', strike: async (rig) => freeze(await leaderOf(rig), 4000) },

  'Redis killed': {
    kind: 'redis',
    only: ['standalone'],
    async strike({ farm }, _dice, forMs) {
      await farm.primaries[0]?.kill();
      await sleep(forMs / 2);
      await farm.primaries[0]?.start('--dbfilename', 'none.rdb');
    },
  },
  'Redis restored from an old snapshot': {
    kind: 'redis',
    only: ['standalone'],
    async strike({ farm }, _dice, forMs) {
      const server = farm.primaries[0] as RedisProcess;
      await server.kill().then(() => server.start('--dbfilename', 'old.rdb'));
      await sleep(500);
      await server.call('SAVE');
      await sleep(forMs / 2);
      await server.kill().then(() => server.start('--dbfilename', 'old.rdb'));
    },
  },
  'Redis failed over, losing writes': {
    kind: 'redis',
    only: ['sentinel', 'cluster'],
    strike: ({ farm }, dice) => farm.failOver(dice.pick(farm.shards), dice.between(200, 1000)),
  },
  'Redis emptied': {
    kind: 'redis',
    strike: ({ farm }, _dice, forMs) => repeatedly(forMs, () => onEach(farm.primaries, 'FLUSHALL')),
  },
  'Redis keys evicted': {
    kind: 'redis',
    strike: ({ farm }, dice, forMs) =>
      repeatedly(forMs, async () => {
        const server = dice.pick(farm.primaries);
        const keys = await server.call<string[]>('KEYS', '*:gate');
        for (const key of keys.filter(() => dice.between(0, 1))) await server.call('DEL', key);
      }),
  },
  'Redis out of memory': {
    kind: 'redis',
    async strike({ farm }, _dice, forMs) {
      await onEach(farm.primaries, 'CONFIG', 'SET', 'maxmemory', 1);
      await sleep(forMs);
      await onEach(farm.primaries, 'CONFIG', 'SET', 'maxmemory', 0);
    },
  },
  'pub/sub cut': {
    kind: 'redis',
    strike: ({ farm }, _dice, forMs) =>
      repeatedly(forMs, () => onEach(farm.servers, 'CLIENT', 'KILL', 'TYPE', 'pubsub')),
  },

  'Postgres crashed and restarted': {
    kind: 'postgres',
    async strike({ postgres }, _dice, forMs) {
      await postgres.crash();
      await sleep(forMs / 4);
      await postgres.start();
    },
  },

  'Postgres replies dropped': {
    kind: 'wire',
    strike: (rig, dice, forMs) => loseReplies([anApiSeat(rig, dice).postgres], [PLACING, COMMITTING], forMs),
  },
  'Redis replies dropped': {
    kind: 'wire',
    only: ['standalone'],
    strike: ({ seats }, _dice, forMs) =>
      loseReplies(
        seats.map((seat) => seat.redis),
        [CLAIMING],
        forMs,
      ),
  },
  'a commit delayed': {
    kind: 'wire',
    async strike(rig, dice, forMs) {
      const { postgres } = anApiSeat(rig, dice);
      const held = await Promise.race([postgres.holdRequest(dice.pick([PLACING, COMMITTING])), sleep(1000)]);
      postgres.disarm();
      await sleep(1500 + forMs);
      void held?.release();
    },
  },

  'a clock 30 s off': {
    kind: 'clock',
    async strike({ seats }, dice, forMs) {
      const seat = dice.pick(seats);
      seat.node.process.send({ skewMs: dice.pick([-30_000, 30_000]) }, () => {});
      await sleep(2 * forMs);
      seat.node.process.send({ skewMs: 0 }, () => {});
    },
  },
};

export interface Strike {
  name: string;
  atMs: number;
  forMs: number;
}

/** Two to four faults that overlap. */
export function scheduleFor(dice: Dice, topology: Topology): Strike[] {
  let choices = Object.entries(FAULTS).filter(([, { only }]) => only?.includes(topology) ?? true);
  // A failover is what these topologies are run for.
  choices.push(
    ...choices
      .filter(([, { only }]) => only && topology !== 'standalone')
      .flatMap((choice) => [choice, choice, choice]),
  );
  return Array.from({ length: dice.between(2, 4) }, () => {
    const [name, { kind }] = dice.pick(choices);
    choices = choices.filter(([, other]) => other.kind !== kind);
    return { name, atMs: dice.between(500, 3500), forMs: dice.between(800, 3500) };
  }).sort((a, b) => a.atMs - b.atMs);
}
