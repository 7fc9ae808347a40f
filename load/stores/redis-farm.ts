import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../../src/cli/embedded/server-process.js';
import type { OnStop } from '../../src/infra/lifetime.js';
import type { RedisTarget } from '../../src/infra/redis/redis-url.js';
import { throwawayFolder } from '../support/nodes.js';
import { until } from '../support/until.js';
import type { Certificate } from './redis-process.js';
import { makeCertificate, RedisProcess } from './redis-process.js';

export type Topology = RedisTarget['mode'];

const SLOTS = 16_384;
const NAME = 'flashgate';

interface Shard {
  primary: RedisProcess;
  replica?: RedisProcess;
}

/** A real Redis deployment: one server; a primary, its replica and three sentinels; or three primaries with a replica each. */
export class RedisFarm {
  readonly shards: Shard[] = [];
  private readonly sentinels: RedisProcess[] = [];
  private readonly password = randomBytes(12).toString('hex');

  private constructor(
    readonly topology: Topology,
    private readonly folder: string,
    readonly certificate: Certificate | undefined,
    private readonly onStop: OnStop,
  ) {}

  static async start(topology: Topology, onStop: OnStop, usesTls = false): Promise<RedisFarm> {
    const folder = throwawayFolder(onStop);
    const farm = new RedisFarm(topology, folder, usesTls ? makeCertificate(folder) : undefined, onStop);
    if (topology === 'standalone') farm.shards.push({ primary: await farm.add([]) });
    else await (topology === 'sentinel' ? farm.formSentinels() : farm.formCluster());
    await farm.untilWhole();
    return farm;
  }

  get primaries(): RedisProcess[] {
    return this.shards.map(({ primary }) => primary);
  }

  get servers(): RedisProcess[] {
    return this.shards.flatMap(({ primary, replica }) => (replica ? [primary, replica] : primary));
  }

  get url(): string {
    const { topology, password } = this;
    const hosts = (topology === 'sentinel' ? this.sentinels : this.servers).map(
      ({ port }) => `127.0.0.1:${port}`,
    );
    const scheme = `redis${this.certificate ? 's' : ''}${topology === 'standalone' ? '' : `+${topology}`}`;
    return `${scheme}://:${password}@${hosts}${topology === 'sentinel' ? `/${NAME}?sentinelPassword=${password}-s` : ''}`;
  }

  /** Cuts a replica off, lets its primary take writes for a while, and kills it. Resolves when the replica has taken over. */
  async failOver(shard: Shard, losingMs: number): Promise<void> {
    const { primary, replica } = shard as Required<Shard>;
    await replica.call('CONFIG', 'SET', 'masterauth', 'wrong');
    await primary.call('CLIENT', 'KILL', 'TYPE', 'replica');
    await sleep(losingMs);
    await primary.kill();
    await replica.call('CONFIG', 'SET', 'masterauth', this.password);
    await until('the replica is promoted', () => replica.reports('role:master'));
    Object.assign(shard, { primary: replica, replica: primary });
    await primary.start(
      ...(this.topology === 'sentinel' ? ['--replicaof', '127.0.0.1', String(replica.port)] : []),
    );
    await until('the new primary is known', () => this.isServing());
  }

  /** Waits until the deployment is healthy enough for another failover. */
  async untilWhole(): Promise<void> {
    await until('Redis is serving', () => this.isServing());
    for (const { replica } of this.shards)
      if (replica) await until('the replica has caught up', () => replica.reports('master_link_status:up'));
    for (const sentinel of this.sentinels) {
      await until('the sentinels know the replica and each other', async () => {
        const replicas = await sentinel.call<string[][]>('SENTINEL', 'REPLICAS', NAME);
        return (
          replicas.some((fields) => fields[fields.indexOf('flags') + 1] === 'slave') &&
          sentinel.reports('sentinels=3')
        );
      });
    }
    if (this.topology !== 'cluster') return;
    for (const server of this.servers) {
      await until(
        'every node knows the replicas',
        async () => (await server.call('CLUSTER', 'NODES')).match(/slave \w/g)?.length === 3,
      );
    }
  }

  private async isServing(): Promise<boolean> {
    // On a busy machine, a failover can also happen by itself.
    for (const shard of this.shards) {
      const { primary, replica } = shard;
      if (replica && (await primary.reports('role:slave')))
        Object.assign(shard, { primary: replica, replica: primary });
    }
    const checks =
      this.topology === 'cluster'
        ? this.servers.map(async (server) =>
            (await server.call('CLUSTER', 'INFO')).includes('cluster_state:ok'),
          )
        : this.sentinels.map((sentinel) =>
            sentinel.reports(`status=ok,address=127.0.0.1:${this.primaries[0]?.port},`),
          );
    return (await Promise.all(checks)).every(Boolean);
  }

  private add(lines: string[], isSentinel = false): Promise<RedisProcess> {
    const { folder, certificate } = this;
    const password = isSentinel ? `${this.password}-s` : this.password;
    return RedisProcess.start({ folder, certificate, password, lines, isSentinel }, this.onStop);
  }

  private async formSentinels(): Promise<void> {
    const [primary, replica] = [await this.add([]), await this.add([])];
    await replica.call('REPLICAOF', '127.0.0.1', primary.port);
    await until('the replica has joined', () => primary.reports('state=online'));
    this.shards.push({ primary, replica });
    const settings = [
      `monitor ${NAME} 127.0.0.1 ${primary.port} 2`,
      `auth-pass ${NAME} ${this.password}`,
      `down-after-milliseconds ${NAME} 1000`,
      `failover-timeout ${NAME} 2000`,
    ];
    while (this.sentinels.length < 3)
      this.sentinels.push(
        await this.add(
          settings.map((line) => `sentinel ${line}`),
          true,
        ),
      );
  }

  private async formCluster(): Promise<void> {
    const busPorts = new Map<RedisProcess, number>();
    const add = async (): Promise<RedisProcess> => {
      const busPort = await freePort();
      const server = await this.add([
        'cluster-enabled yes',
        `cluster-port ${busPort}`,
        'cluster-node-timeout 1500',
        'cluster-replica-validity-factor 0',
      ]);
      for (const [other, port] of busPorts)
        await server.call('CLUSTER', 'MEET', '127.0.0.1', other.port, port);
      busPorts.set(server, busPort);
      return server;
    };
    for (let n = 0; n < 3; n++) {
      const [primary, replica] = [await add(), await add()];
      await primary.call(
        'CLUSTER',
        'ADDSLOTSRANGE',
        Math.floor((n * SLOTS) / 3),
        Math.floor(((n + 1) * SLOTS) / 3) - 1,
      );
      const id = await primary.call('CLUSTER', 'MYID');
      await until('the replica knows its primary', () => replica.call('CLUSTER', 'REPLICATE', id));
      this.shards.push({ primary, replica });
    }
  }
}
