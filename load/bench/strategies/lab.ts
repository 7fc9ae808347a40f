import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import pg from 'pg';
import type { StoreUrls } from '../../../src/infra/stores.js';
import { unguarded } from './check-then-write.js';
import { conditionalUpdate } from './conditional-update.js';
import { constraintAlone } from './constraint.js';
import { fileLock } from './file-lock.js';
import { flashgate } from './flashgate.js';
import { forUpdate } from './for-update.js';
import { luaPerRequest } from './lua.js';
import { fifoQueue } from './queue.js';
import { saleLock, walletLock } from './redis-lock.js';
import { redisWatch } from './redis-watch.js';
import { rowPerUnit } from './skip-locked.js';
import type { Lab } from './strategy.js';
import { versionColumn } from './version-column.js';

export const STRATEGIES = {
  unguarded,
  constraintAlone,
  forUpdate,
  versionColumn,
  conditionalUpdate,
  rowPerUnit,
  saleLock,
  walletLock,
  redisWatch,
  fifoQueue,
  fileLock,
  luaPerRequest,
  flashgate,
};

const CONNECTIONS = 10;
const LONGEST_PAUSE_MS = 20;

export interface Plan {
  name: keyof typeof STRATEGIES;
  urls: StoreUrls;
  folder: string;
  keyPrefix: string;
  /** The number of buyers in each process. */
  buyers: number;
  lanes: number;
}

export interface WorkerResult {
  sold: number;
  retries: number;
  latenciesMs: number[];
}

export function openLab({ urls, folder, keyPrefix }: Plan, result?: WorkerResult): Lab {
  return {
    urls,
    folder,
    db: new pg.Pool({ connectionString: urls.databaseUrl, max: CONNECTIONS }),
    redis: new Redis(urls.redisUrl, { keyPrefix, enableAutoPipelining: true }),
    retry() {
      if (result) result.retries++;
      return sleep(Math.random() * LONGEST_PAUSE_MS);
    },
  };
}
