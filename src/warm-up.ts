import type { Stores } from './infra/stores.js';
import type { Tokens } from './modules/access/index.js';
import type { Catalog } from './modules/catalog/index.js';
import type { Challenges } from './modules/challenges/index.js';

const SOON_MS = 3_600_000;
const MAX_SALES = 100;
const CONNECTIONS = 4;

/** Does what the first buyers would otherwise all wait for: connections, and the keys, lists and questions of live sales. */
export async function warmUp(
  { db, clock }: Stores,
  catalog: Catalog,
  tokens: Tokens,
  challenges: Challenges,
): Promise<void> {
  await Promise.all(Array.from({ length: CONNECTIONS }, () => db.$queryRaw`SELECT 1`));
  const nowMs = clock.nowMs();
  const live = await db.sale.findMany({
    where: { published: true, startsAt: { lt: new Date(nowMs + SOON_MS) }, endsAt: { gt: new Date(nowMs) } },
    select: { id: true },
    orderBy: { startsAt: 'desc' },
    take: MAX_SALES,
  });
  for (const { value: sale } of await Promise.all(live.map(({ id }) => catalog.sale(id)))) {
    if (sale) await Promise.all([tokens.snapshotOf(sale), challenges.warmUp(sale)]);
  }
}
