import { setTimeout as sleep } from 'node:timers/promises';
import type { StoreProxy } from '../stores/proxy.js';
import type { Topology } from '../stores/redis-farm.js';
import type { RedisProcess } from '../stores/redis-process.js';
import type { OldPrimary, ReplicatedPostgres } from '../stores/replicated-postgres.js';
import { queryOnce } from '../support/nodes.js';
import { until } from '../support/until.js';
import type { Dice } from './dice.js';
import type { Market } from './market.js';
import type { Rig, Seat } from './rig.js';

/** Found in the statement that places orders, in every COMMIT, and in a claim. */
const [PLACING, COMMITTING, CLAIMING] = ['deadline_ms":', 'COMMIT\0', 'claim:'];

interface Fault {
  /** A run has at most one fault of each kind, so that none has to undo another. */
  kind: 'process' | 'redis' | 'postgres' | 'wire' | 'clock';
  only?: Topology[];
  /** Resolves when all is reachable again. */
  strike?(rig: Rig, dice: Dice, forMs: number, market: Market): Promise<unknown>;
  /** For a fault that begins before the sales are made, and lasts until they have ended. */
  beforeSale?(rig: Rig): Promise<unknown>;
  afterSale?(rig: Rig): Promise<unknown>;
}

/** Longer than a hold or a turn, and than the shortest outage that is given back. */
const outlastingMs = (forMs: number): number => Math.max(forMs, 3000);

const apiSeats = ({ seats }: Rig): Seat[] => seats.slice(0, 2);

const anApiSeat = (rig: Rig, dice: Dice): Seat => dice.pick(apiSeats(rig));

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

/** Stalls replication while `meanwhile` runs. No commit can be acknowledged, so that is an outage. */
const stalling = (
  meanwhile: (postgres: ReplicatedPostgres, forMs: number) => Promise<unknown>,
  ending: OldPrimary | 'resumed',
): Fault => ({
  kind: 'postgres',
  async strike({ postgres }, _dice, forMs, { history }) {
    postgres.stallReplication();
    await history.during('outages', () => meanwhile(postgres, forMs));
    if (ending === 'resumed') postgres.resumeReplication();
    else await postgres.failOver(ending);
  },
});

const wait = (_postgres: ReplicatedPostgres, forMs: number): Promise<void> => sleep(forMs);

const cancelCommits = (postgres: ReplicatedPostgres, forMs: number): Promise<void> =>
  postgres.cancellingCommits(() => sleep(forMs));

async function restart(postgres: ReplicatedPostgres, forMs: number): Promise<void> {
  await sleep(300);
  await postgres.crashPrimary();
  await postgres.startPrimary();
  await sleep(forMs);
}

export const FAULTS: Record<string, Fault> = {
  'API killed': { kind: 'process', strike: (rig, dice, forMs) => kill(anApiSeat(rig, dice), forMs) },
  'API frozen': { kind: 'process', strike: (rig, dice, forMs) => freeze(anApiSeat(rig, dice), forMs) },
  'leader killed': { kind: 'process', strike: async (rig, _dice, forMs) => kill(await leaderOf(rig), forMs) },
  // For longer than its lease, so that it wakes beside its successor.
  'leader frozen': { kind: 'process', strike: async (rig) => freeze(await leaderOf(rig), 4000) },
  // The background node runs on, and must let nothing expire.
  'every API frozen': {
    kind: 'process',
    strike: (rig, _dice, forMs, { history }) =>
      history.during('outages', () =>
        Promise.all(apiSeats(rig).map((seat) => freeze(seat, outlastingMs(forMs)))),
      ),
  },
  'every node killed': {
    kind: 'process',
    async strike({ seats }, _dice, forMs, { history }) {
      await Promise.all(seats.map(({ node }) => node.kill('SIGKILL')));
      await history.during('outages', () => sleep(outlastingMs(forMs)));
      await Promise.all(seats.map((seat) => seat.start()));
    },
  },

  'Redis absent for the whole sale': {
    kind: 'redis',
    only: ['standalone'],
    async beforeSale(rig) {
      await rig.farm.primaries[0]?.kill();
      // One node loses Redis, and the other starts without it.
      await kill(apiSeats(rig)[0] as Seat, 0);
    },
    afterSale: async ({ farm }) => farm.primaries[0]?.start('--dbfilename', 'none.rdb'),
  },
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
    async strike({ postgres }, _dice, forMs, { history }) {
      await postgres.crashPrimary();
      await history.during('outages', () => sleep(forMs));
      await postgres.startPrimary();
    },
  },
  'replication stalled': stalling(wait, 'resumed'),
  'commits cancelled': stalling((postgres, forMs) => cancelCommits(postgres, outlastingMs(forMs)), 'resumed'),
  'commits cancelled, then a failover': stalling(cancelCommits, 'crashed'),
  'primary restarted ahead of its standby, then a failover': stalling(restart, 'crashed'),
  'failover from a silent primary': stalling(() => sleep(300), 'silent'),
  'failover from a read-only primary': stalling(() => sleep(300), 'read-only'),
  'entrance shut': {
    // Nodes learn from Postgres who holds a turn, so this is not combined with its faults.
    kind: 'postgres',
    async strike(_rig, _dice, forMs, market) {
      await market.setEntrance(0);
      await market.history.during('shutEntrances', () => sleep(outlastingMs(forMs)));
      await market.setEntrance(100);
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
