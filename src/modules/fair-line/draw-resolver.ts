import { LRUCache } from 'lru-cache';
import { Ctx, Field, ID, Int, ObjectType, Query, Resolver } from 'type-graphql';
import type { Context } from '../../api/context.js';
import { badInput } from '../../api/errors.js';
import { After } from '../../api/paging.js';
import { Allow, Shareable } from '../../api/roles.js';
import type { Db } from '../../infra/postgres/database.js';
import type { Stores } from '../../infra/stores.js';
import { awaitSaleLock, type Catalog, requireSaleRow, SaleId } from '../catalog/index.js';
import { MAX_ENTRANTS } from './entries.js';
import { requireFairLine } from './require-fair-line.js';

const TICKETS_PER_PAGE = 5000;

@ObjectType({ description: 'What anyone needs to check the shuffle of a fair line.' })
class Draw {
  @Field(() => String, {
    description: "The SHA-256 of the seed, in hex. It is fixed from the sale's creation.",
  })
  seedHash!: string;

  @Field(() => String, { nullable: true, description: 'Null until the start.' })
  seed!: string | null;

  @Field(() => Int, { nullable: true, description: 'How many were in line at the start. Null until then.' })
  entrants!: number | null;

  @Field(() => [ID], {
    description: 'Their tickets in the order drawn, 5,000 to a page. Empty until the start.',
  })
  tickets!: string[];

  @Field(() => String, {
    nullable: true,
    description: 'Pass as `after` for the next page. Null on the last page.',
  })
  nextCursor!: string | null;
}

@ObjectType({ description: "How many of a fair line's entrants are in each state." })
class LineCounts {
  @Field(() => Int, { description: 'Waiting for the start, or for a turn.' })
  waiting = 0;

  @Field(() => Int, { description: 'Having their turn now.' })
  granted = 0;

  @Field(() => Int, { description: 'Ordered in their last turn.' })
  used = 0;

  @Field(() => Int, { description: 'Let their last turn expire.' })
  missed = 0;

  @Field(() => Int, { description: 'Left the fair line.' })
  left = 0;
}

interface Drawn {
  seed: string;
  tickets: string[];
}

/** Undefined before the sale starts, by Postgres's clock. */
async function readDrawn(db: Db, saleId: string, nowMs: number): Promise<Drawn | undefined> {
  await awaitSaleLock(db, saleId);
  const [drawn] = await db.$queryRaw<Drawn[]>`
    SELECT draw_seed AS seed, (
      SELECT coalesce(json_agg(ticket ORDER BY lot), '[]') FROM line_entries WHERE sale_id = s.id AND lot IS NOT NULL) AS tickets
    FROM sales s WHERE id = ${saleId}::uuid AND published AND starts_at <= least(now(), ${new Date(nowMs)}::timestamptz)`;
  return drawn;
}

@Resolver()
export class DrawResolver {
  private readonly draws: LRUCache<string, Drawn>;

  constructor(
    private readonly stores: Stores,
    private readonly catalog: Catalog,
  ) {
    this.draws = new LRUCache({
      maxSize: 2 * MAX_ENTRANTS,
      sizeCalculation: ({ tickets }) => tickets.length + 100,
      ignoreFetchAbort: true,
      fetchMethod: (saleId) => readDrawn(stores.accountDb, saleId, stores.clock.nowMs()),
    });
  }

  @Shareable()
  @Query(() => Draw, {
    description: 'Public. The draw of a FAIR_LINE sale, which `flashgate verify-draw` checks.',
  })
  async draw(@Ctx() context: Context, @SaleId() saleId: string, @After() after?: string): Promise<Draw> {
    if (after != null && !/^\d{1,7}$/.test(after))
      throw badInput('after', 'must be the nextCursor of an earlier page');
    const sale = requireFairLine(context.share(await this.catalog.sale(saleId)));
    const drawn = this.stores.clock.nowMs() >= sale.startsAtMs ? await this.draws.fetch(saleId) : undefined;
    if (!drawn) context.shareUntil(sale.startsAtMs);
    const end = Number(after ?? 0) + TICKETS_PER_PAGE;
    return {
      seedHash: sale.seedHash,
      seed: drawn?.seed ?? null,
      entrants: drawn?.tickets.length ?? null,
      tickets: drawn?.tickets.slice(end - TICKETS_PER_PAGE, end) ?? [],
      nextCursor: end < (drawn?.tickets.length ?? 0) ? String(end) : null,
    };
  }

  @Allow('SALES')
  @Query(() => LineCounts, { description: "Admin. The state of a sale's fair line." })
  async lineCounts(@SaleId() saleId: string): Promise<LineCounts> {
    const db = this.stores.backOfficeDb;
    await requireSaleRow(db, saleId);
    const groups = await db.fairLineEntry.groupBy({ by: ['state'], where: { saleId }, _count: true });
    return Object.assign(
      new LineCounts(),
      Object.fromEntries(groups.map(({ state, _count }) => [state.toLowerCase(), _count])),
    );
  }
}
