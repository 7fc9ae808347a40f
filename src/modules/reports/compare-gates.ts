import { isDeepStrictEqual } from 'node:util';
import { Unavailable } from '../../infra/errors.js';
import type { Snapshot } from '../../infra/redis/gate.js';
import { gateKey } from '../../infra/redis/gate.js';
import { PSEUDONYM } from '../../infra/redis/pseudonym.js';
import type { Redis } from '../../infra/redis/redis.js';
import { scanKeys } from '../../infra/redis/redis.js';
import type { Stores } from '../../infra/stores.js';
import { readSaleState } from '../catalog/index.js';
import { snapshotOf } from '../inventory/index.js';
import { readBalances, WALLET_GATE_PREFIX, type WalletId, walletGateId } from '../wallet/index.js';

async function readGate(redis: Redis, gateId: string): Promise<Snapshot | Error | undefined> {
  try {
    const [version, free] = await redis.hmget(gateKey(gateId), 'version', 'free');
    return version === null && free === null
      ? undefined
      : { version: JSON.parse(version ?? ''), free: JSON.parse(free ?? '') };
  } catch (error) {
    if (error instanceof SyntaxError || (error as Error).message.startsWith('WRONGTYPE'))
      return error as Error;
    throw new Unavailable('Redis is unreachable.');
  }
}

const describe = ({ free, version }: Snapshot): string => `${JSON.stringify(free)} at version ${version}`;

/**
 * Redis is read first, so a correct gate is never ahead of Postgres. An outdated or missing gate is not a problem,
 * because the next request replaces it. A gate at the same version must have the same counts.
 */
async function compare(
  redis: Redis,
  gateIds: string[],
  readPostgres: () => Promise<(Snapshot | undefined)[]>,
): Promise<string[]> {
  const gates = await Promise.all(gateIds.map((gateId) => readGate(redis, gateId)));
  const committed = gates.some(Boolean) ? await readPostgres() : [];
  return gateIds.flatMap((gateId, index) => {
    const [gate, expected] = [gates[index], committed[index]];
    const name = `Redis key ${redis.options.keyPrefix}${gateKey(gateId)}`;
    if (gate instanceof Error) return `${name} cannot be read: ${gate.message}`;
    if (!gate || !expected || gate.version < expected.version || isDeepStrictEqual(gate, expected)) return [];
    return `${name} has ${describe(gate)}, but Postgres has ${describe(expected)}.`;
  });
}

export function compareSaleGate({ redis, backOfficeDb }: Stores, saleId: string): Promise<string[]> {
  return compare(redis, [saleId], async () => [
    snapshotOf((await readSaleState(backOfficeDb, saleId)).stock),
  ]);
}

/** Only wallets that were used in the last few seconds have a gate. */
export async function compareWalletGates(
  { redis, backOfficeDb: db }: Stores,
  onlyCurrency: string | null,
): Promise<string[]> {
  const [head = '', tail = ''] = `${redis.options.keyPrefix}${gateKey(`${WALLET_GATE_PREFIX}*`)}`.split('*');
  const names: string[] = [];
  for await (const keys of scanKeys(redis, `${head}${onlyCurrency ?? ''}*${tail}`))
    names.push(...keys.map((key) => key.slice(head.length, -tail.length)));
  if (names.length === 0) return [];
  const wallets = await db.$queryRaw<WalletId[]>`
    SELECT buyer_id AS "buyerId", currency FROM wallets WHERE currency || ':' || ${PSEUDONYM} IN (SELECT unnest(${names}::text[]))`;
  return compare(redis, wallets.map(walletGateId), async () =>
    // An erased buyer's wallet has moved to an alias. Its old gate is ignored, and will expire.
    (await readBalances(db, wallets)).map(({ version, balance }) =>
      version > 0 ? { version, free: { balance } } : undefined,
    ),
  );
}
