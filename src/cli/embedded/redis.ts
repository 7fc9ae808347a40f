import { mkdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { connectRedis } from '../../infra/redis/redis.js';
import { storedSecret, writePrivate } from './folders.js';
import { findOrInstall, type Need, type Program } from './programs.js';
import type { Launch, ServerKind } from './server-process.js';

const need: Need = {
  title: 'Redis 7 or later, or Valkey',
  commands: ['valkey-server', 'redis-server'],
  accepts: (major) => major >= 7,
  conda: 'valkey-server',
  apt: 'redis-server',
  brew: 'valkey',
  variable: 'REDIS_URL',
};

export const findRedis = (): Promise<Program> => findOrInstall(need);

export const redis: ServerKind = {
  name: 'redis',

  async answers(url: string): Promise<boolean> {
    try {
      (await connectRedis(url, '')).disconnect();
      return true;
    } catch {
      return false;
    }
  },

  async prepare(folder: string, port: number): Promise<Launch> {
    const program = await findRedis();
    const password = storedSecret(folder, 'redis.password');
    const data = join(folder, 'redis');
    mkdirSync(data, { recursive: true, mode: 0o700 });
    const settings = [
      'bind 127.0.0.1',
      `port ${port}`,
      `requirepass ${password}`,
      'save 60 1',
      'stop-writes-on-bgsave-error no',
      // One file per version, because versions cannot always read each other's. Postgres has all the data to rebuild it.
      `dbfilename ${basename(program.path)}-${program.major}.rdb`,
    ];
    return {
      command: [program.path, writePrivate(folder, 'redis.conf', settings.join('\n')), '--dir', data],
      url: `redis://:${password}@127.0.0.1:${port}`,
      stopSignal: 'TERM',
    };
  },
};
