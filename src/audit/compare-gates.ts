import { isDeepStrictEqual } from 'node:util';
import { readSaleState } from '../catalog/read-sales.js';
import { gateKey, type Snapshot } from '../gate/gate.js';
import type { Stores } from '../platform/stores.js';
import { snapshotOf } from '../stock/stock.js';
import { type Balance, readBalances } from '../wallet/wallet-book.js';
import { WALLET_GATE_PREFIX } from '../wallet/wallet-gate.js';

type AuditStores = Pick<Stores, 'redis' | 'backOfficeDb'>;

/**
 * Redis is read first, so it cannot rightly be ahead. A gate that is behind or missing is no fault,
 * since the next request replaces it; at the same version it must agree.
 */
async function compare(
  { redis }: AuditStores,
  gateId: string,
  readPostgres: () => Promise<Snapshot | undefined>,
): Promise<string[]> {
  const name = `Redis key ${redis.options.keyPrefix}${gateKey(gateId)}`;
  let gate: Snapshot;
  try {
    const [version, free] = await redis.hmget(gateKey(gateId), 'version', 'free');
    if (version === null && free === null) return [];
    gate = { version: JSON.parse(version ?? ''), free: JSON.parse(free ?? '') };
  } catch (error) {
    return [`${name} cannot be read: ${(error as Error).message}`];
  }
  const truth = await readPostgres();
  if (!truth || gate.version < truth.version || isDeepStrictEqual(gate, truth)) return [];
  const describe = ({ free, version }: Snapshot): string => `${JSON.stringify(free)} at version ${version}`;
  return [`${name} has ${describe(gate)}, but Postgres has ${describe(truth)}.`];
}

export function compareSaleGate(stores: AuditStores, saleId: string): Promise<string[]> {
  return compare(stores, saleId, async () =>
    snapshotOf((await readSaleState(stores.backOfficeDb, saleId)).stock),
  );
}

/** Only wallets that were used in the last few seconds have a gate. */
export async function compareWalletGates(
  stores: AuditStores,
  onlyCurrency: string | null,
): Promise<string[]> {
  const [head = '', tail = ''] =
    `${stores.redis.options.keyPrefix}${gateKey(`${WALLET_GATE_PREFIX}*`)}`.split('*');
  const problems = new Set<string>();
  for await (const keys of stores.redis.scanStream({
    match: `${head}${onlyCurrency ?? ''}*${tail}`,
    count: 1000,
  })) {
    for (const key of keys as string[]) {
      const id = key.slice(head.length, -tail.length);
      const found = await compare(stores, WALLET_GATE_PREFIX + id, async () => {
        const [wallet] = await readBalances(stores.backOfficeDb, [
          { currency: id.slice(0, 3), buyerId: id.slice(4) },
        ]);
        const { version, balance } = wallet as Balance;
        // An erased buyer's wallet has moved to another name, and left its gate to lapse.
        return version > 0 ? { version, free: { balance } } : undefined;
      });
      for (const problem of found) problems.add(problem);
    }
  }
  return [...problems];
}
