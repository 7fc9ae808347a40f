import { freePort } from '../../src/cli/embedded/server-process.js';
import type { OnStop } from '../../src/infra/lifetime.js';
import { StoreProxy } from '../stores/proxy.js';
import type { Topology } from '../stores/redis-farm.js';
import { RedisFarm } from '../stores/redis-farm.js';
import { ReplicatedPostgres } from '../stores/replicated-postgres.js';
import type { Node, Secrets } from '../support/nodes.js';
import { newSecrets, queryOnce, startNode } from '../support/nodes.js';
import { until } from '../support/until.js';
import type { Plant } from './planting.js';
import { planting } from './planting.js';
import { LOG_DEADLINES } from './records.js';

/** A node that keeps its port through restarts, behind proxies of its own. */
export class NodeSlot {
  node!: Node;

  constructor(
    private readonly env: NodeJS.ProcessEnv,
    private readonly nodeArgs: string[],
    readonly postgres: StoreProxy,
    /** Sentinels and clusters tell a node where to connect, so only a lone server can be proxied. */
    readonly redis?: StoreProxy,
  ) {}

  /** Tries again, as a supervisor would, while a store is down. */
  async start(): Promise<void> {
    this.node = await until('the node has started', () => startNode(this.env, this.nodeArgs, 'ignore'));
  }
}

/** The stores and nodes that the runs use, one run at a time. */
export interface Rig {
  postgres: ReplicatedPostgres;
  farm: RedisFarm;
  slots: NodeSlot[];
  /** The URLs of the nodes that serve the API. */
  urls: string[];
  secrets: Secrets;
}

const ROLES = ['api', 'all', 'background'];

export async function startRig(topology: Topology, plants: Plant[], onStop: OnStop): Promise<Rig> {
  const postgres = await ReplicatedPostgres.start(onStop);
  const farm = await RedisFarm.start(topology, onStop);
  const secrets = newSecrets();
  const planted = planting(plants);
  const slots: NodeSlot[] = [];
  for (const role of ROLES) {
    const toPostgres = await postgres.addAddress();
    const toRedis = topology === 'standalone' ? await StoreProxy.start(farm.url) : undefined;
    const env = {
      ...secrets,
      ...planted.env,
      DATABASE_URL: toPostgres.url,
      REDIS_URL: toRedis?.url ?? farm.url,
      PORT: String(await freePort()),
      FLASHGATE_ROLE: role,
      FLASHGATE_RATE_LIMIT: '1000',
    };
    const slot = new NodeSlot(
      env,
      [...planted.nodeArgs, '--import', new URL('./skew.js', import.meta.url).href],
      toPostgres,
      toRedis,
    );
    onStop(async () => {
      await slot.node?.kill('SIGKILL');
      toRedis?.close();
    });
    await slot.start();
    slots.push(slot);
  }
  await queryOnce(postgres.url, LOG_DEADLINES);
  if (plants.includes('no-stock-check'))
    await queryOnce(postgres.url, 'ALTER TABLE sale_items DROP CONSTRAINT no_oversell');
  return { postgres, farm, slots, secrets, urls: slots.slice(0, 2).map((slot) => slot.node.url) };
}
