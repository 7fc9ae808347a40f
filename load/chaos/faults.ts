import { setTimeout as sleep } from 'node:timers/promises';
import type { StoreProxy } from '../stores/proxy.js';
import type { Topology } from '../stores/redis-farm.js';
import type { RedisProcess } from '../stores/redis-process.js';
import type { OldPrimary, ReplicatedPostgres } from '../stores/replicated-postgres.js';
import { queryOnce } from '../support/nodes.js';
import { until } from '../support/until.js';
import type { NodeSlot, Rig } from './rig.js';
import type { SeededRandom } from './seeded-random.js';
import type { Shop } from './shop.js';

/** Found in every batch that changes orders, wallets or a fair line, in those that change existing orders, and in a claim. */
const [WRITING, CHANGING_ORDERS, CLAIMING] = ['deadline_ms":', 'row_version":', 'claim:'];

interface Fault {
  /** A run has at most one fault of each kind, so that none has to undo another. */
  kind: 'process' | 'redis' | 'postgres' | 'wire' | 'clock';
  only?: Topology[];
  /** Resolves when all is reachable again. */
  inject?(rig: Rig, random: SeededRandom, forMs: number, shop: Shop): Promise<unknown>;
  /** For a fault that begins before the sales are made, and lasts until they have ended. */
  beforeSale?(rig: Rig): Promise<unknown>;
  afterSale?(rig: Rig): Promise<unknown>;
}

/** Longer than a hold or a turn, and longer than the shortest outage that extends deadlines. */
const outlastingMs = (forMs: number): number => Math.max(forMs, 3000);

const apiSlots = ({ slots }: Rig): NodeSlot[] => slots.slice(0, 2);

const randomApiSlot = (rig: Rig, random: SeededRandom): NodeSlot => random.pick(apiSlots(rig));

const leaderOf = ({ postgres, slots }: Rig): Promise<NodeSlot> =>
  until('a node leads', async () => {
    const [lease] = await queryOnce<{ holder: string }>(postgres.url, 'SELECT holder FROM lease');
    return slots.find(({ node }) => lease?.holder.includes(`:${node.process.pid}:`));
  });

async function kill(slot: NodeSlot, forMs: number): Promise<void> {
  await slot.node.kill('SIGKILL');
  await sleep(forMs / 2);
  await slot.start();
}

async function freeze({ node }: NodeSlot, forMs: number): Promise<void> {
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
  async inject({ postgres }, _dice, forMs, { history }) {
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
  'API killed': { kind: 'process', inject: (rig, random, forMs) => kill(randomApiSlot(rig, random), forMs) },
  'API frozen': {
    kind: 'process',
    inject: (rig, random, forMs) => freeze(randomApiSlot(rig, random), forMs),
  },
  'leader killed': { kind: 'process', inject: async (rig, _dice, forMs) => kill(await leaderOf(rig), forMs) },
  // Frozen for longer than its lease, so that it resumes while its successor is running.
  'leader frozen': { kind: 'process', inject: async (rig) => freeze(await leaderOf(rig), 4000) },
  // The background node runs on, and must let nothing expire.
  'every API frozen': {
    kind: 'process',
    inject: (rig, _dice, forMs, { history }) =>
      history.during('outages', () =>
        Promise.all(apiSlots(rig).map((slot) => freeze(slot, outlastingMs(forMs)))),
      ),
  },
  'every node killed': {
    kind: 'process',
    async inject({ slots }, _dice, forMs, { history }) {
      await Promise.all(slots.map(({ node }) => node.kill('SIGKILL')));
      await history.during('outages', () => sleep(outlastingMs(forMs)));
      await Promise.all(slots.map((slot) => slot.start()));
    },
  },

  'Redis absent for the whole sale': {
    kind: 'redis',
    only: ['standalone'],
    async beforeSale(rig) {
      await rig.farm.primaries[0]?.kill();
      // One node loses Redis, and the other starts without it.
      await kill(apiSlots(rig)[0] as NodeSlot, 0);
    },
    afterSale: async ({ farm }) => farm.primaries[0]?.start('--dbfilename', 'none.rdb'),
  },
  'Redis killed': {
    kind: 'redis',
    only: ['standalone'],
    async inject({ farm }, _dice, forMs) {
      await farm.primaries[0]?.kill();
      await sleep(forMs / 2);
      await farm.primaries[0]?.start('--dbfilename', 'none.rdb');
    },
  },
  'Redis restored from an old snapshot': {
    kind: 'redis',
    only: ['standalone'],
    async inject({ farm }, _dice, forMs) {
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
    inject: ({ farm }, random) => farm.failOver(random.pick(farm.shards), random.between(200, 1000)),
  },
  'Redis emptied': {
    kind: 'redis',
    inject: ({ farm }, _dice, forMs) => repeatedly(forMs, () => onEach(farm.primaries, 'FLUSHALL')),
  },
  'Redis keys evicted': {
    kind: 'redis',
    inject: ({ farm }, random, forMs) =>
      repeatedly(forMs, async () => {
        const server = random.pick(farm.primaries);
        const keys = await server.call<string[]>('KEYS', '*:gate');
        for (const key of keys.filter(() => random.between(0, 1))) await server.call('DEL', key);
      }),
  },
  'Redis out of memory': {
    kind: 'redis',
    async inject({ farm }, _dice, forMs) {
      await onEach(farm.primaries, 'CONFIG', 'SET', 'maxmemory', 1);
      await sleep(forMs);
      await onEach(farm.primaries, 'CONFIG', 'SET', 'maxmemory', 0);
    },
  },
  'pub/sub cut': {
    kind: 'redis',
    inject: ({ farm }, _dice, forMs) =>
      repeatedly(forMs, () => onEach(farm.servers, 'CLIENT', 'KILL', 'TYPE', 'pubsub')),
  },

  'Postgres crashed and restarted': {
    kind: 'postgres',
    async inject({ postgres }, _dice, forMs, { history }) {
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
    async inject(_rig, _dice, forMs, shop) {
      await shop.setEntrance(0);
      await shop.history.during('shutEntrances', () => sleep(outlastingMs(forMs)));
      await shop.setEntrance(100);
    },
  },

  'Postgres replies dropped': {
    kind: 'wire',
    inject: (rig, random, forMs) =>
      loseReplies([randomApiSlot(rig, random).postgres], [WRITING, CHANGING_ORDERS], forMs),
  },
  'Redis replies dropped': {
    kind: 'wire',
    only: ['standalone'],
    inject: ({ slots }, _dice, forMs) =>
      loseReplies(
        slots.map((slot) => slot.redis),
        [CLAIMING],
        forMs,
      ),
  },
  'a commit delayed': {
    kind: 'wire',
    async inject(rig, random, forMs) {
      const { postgres } = randomApiSlot(rig, random);
      const held = await Promise.race([
        postgres.holdRequest(random.pick([WRITING, CHANGING_ORDERS])),
        sleep(1000),
      ]);
      postgres.disarm();
      await sleep(1500 + forMs);
      void held?.release();
    },
  },

  'a clock 30 s off': {
    kind: 'clock',
    async inject({ slots }, random, forMs) {
      const slot = random.pick(slots);
      slot.node.process.send({ skewMs: random.pick([-30_000, 30_000]) }, () => {});
      await sleep(2 * forMs);
      slot.node.process.send({ skewMs: 0 }, () => {});
    },
  },
};
