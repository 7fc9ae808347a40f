import { isIP } from 'node:net';
import { Arg, Ctx, Int, Mutation, Query, Resolver } from 'type-graphql';
import { z } from 'zod';
import { BuyerIds, buyerIdsRule, newBuyerIdsRule } from '../../api/buyer-id.js';
import type { Context } from '../../api/context.js';
import { checked, text, whole } from '../../api/input.js';
import { After, First, MAX_PAGE, type Page, PageRequest } from '../../api/paging.js';
import { Refusal } from '../../api/refusal.js';
import { Allow } from '../../api/roles.js';
import { ROW_LIMITS } from '../../infra/batcher.js';
import { networkAround, parseAddress } from '../../infra/networks.js';
import type { Db } from '../../infra/postgres/database.js';
import { requireSaleRow, SaleId } from '../catalog/index.js';
import { cancel, type OrderCommandQueue } from '../orders/index.js';
import { type Block, BlockPage, Cluster, ClusterKind } from './abuse-types.js';
import type { Blocks } from './blocks.js';
import { flagClusters, heldOrdersOf } from './clusters.js';

/** An IPv6 address without a prefix length means its /64, because its owner can use any address in that range. */
const networkRule = z.string().transform((given, context) => {
  const [, address = '', length] = /^([^/%]+)(?:\/(\d{1,3}))?$/.exec(given.trim()) ?? [];
  const ip = isIP(address) ? parseAddress(address) : undefined;
  const [usual, widest, narrowest] = ip?.kind() === 'ipv4' ? [32, 8, 32] : [64, 16, 128];
  const prefixLength = Number(length ?? usual);
  if (ip && prefixLength >= widest && prefixLength <= narrowest) return networkAround(ip, prefixLength);
  context.addIssue({
    code: 'custom',
    message: 'must be an address, or a CIDR range no wider than /8 (IPv6: /16)',
  });
  return z.NEVER;
});

const Network = (): ReturnType<typeof Arg> =>
  Arg('network', () => String, { description: 'An address, or a range such as 203.0.113.0/24.' });
const Reason = (): ReturnType<typeof Arg> =>
  Arg('reason', () => String, { defaultValue: '', description: 'A note for other admins.' });
const reasonRule = text(500);

@Resolver()
export class AbuseResolver {
  constructor(
    private readonly db: Db,
    private readonly blockList: Blocks,
    private readonly orderCommands: OrderCommandQueue,
  ) {}

  @Allow('SALES')
  @Query(() => [Cluster], {
    description: 'Admin. Accounts that one person seems to control, most suspect first. About a second old.',
  })
  async flaggedClusters(@SaleId() saleId: string, @First(50, MAX_PAGE) first: number): Promise<Cluster[]> {
    await requireSaleRow(this.db, saleId);
    return flagClusters(this.db, saleId, checked('first', whole(1, MAX_PAGE), first));
  }

  @Allow('ORDERS')
  @Mutation(() => Int, {
    description: "Admin. Cancels the held orders of a cluster's accounts in one sale, and returns how many.",
  })
  async cancelClusterOrders(
    @Ctx() context: Context,
    @SaleId() saleId: string,
    @Arg('kind', () => ClusterKind, { description: "The cluster's kind." }) kind: ClusterKind,
    @Arg('key', () => String, { description: "The cluster's key." }) key: string,
  ): Promise<number> {
    await requireSaleRow(this.db, saleId);
    const orderIds = await heldOrdersOf(this.db, saleId, kind, key);
    let cancelled = 0;
    while (orderIds.length > 0) {
      const batch = orderIds.splice(0, ROW_LIMITS.maxBatch);
      const results = await Promise.all(
        batch.map((id) => this.orderCommands.run(context, id, cancel('ADMIN'))),
      );
      cancelled += results.filter((result) => !(result instanceof Refusal)).length;
    }
    return cancelled;
  }

  @Allow('SALES')
  @Query(() => BlockPage, { description: 'Admin. Who is blocked.' })
  async blocks(@First(100, MAX_PAGE) first: number, @After() after?: string): Promise<Page<Block>> {
    const request = new PageRequest(first, after, MAX_PAGE);
    return request.page(await this.db.block.findMany(request.query({})), (block) => block);
  }

  @Allow('SALES')
  @Mutation(() => Int, {
    description: 'Admin. They get BLOCKED on every node within a second. Returns how many are newly blocked.',
  })
  blockBuyers(@BuyerIds() buyerIds: string[], @Reason() reason: string): Promise<number> {
    const ids = checked('buyerIds', newBuyerIdsRule, buyerIds);
    return this.blockList.add('BUYER', ids, checked('reason', reasonRule, reason), 'buyerIds');
  }

  @Allow('SALES')
  @Mutation(() => Int, { description: 'Admin. Returns how many had been blocked.' })
  unblockBuyers(@BuyerIds() buyerIds: string[]): Promise<number> {
    return this.blockList.remove('BUYER', checked('buyerIds', buyerIdsRule, buyerIds));
  }

  @Allow('SALES')
  @Mutation(() => Boolean, {
    description:
      'Admin. Buyers there get BLOCKED on every node within a second. False if it was blocked already.',
  })
  async blockNetwork(@Network() network: string, @Reason() reason: string): Promise<boolean> {
    const range = checked('network', networkRule, network);
    return (
      (await this.blockList.add('NETWORK', [range], checked('reason', reasonRule, reason), 'network')) > 0
    );
  }

  @Allow('SALES')
  @Mutation(() => Boolean, {
    description: 'Admin. Lifts the block on exactly this range. False if there was none.',
  })
  async unblockNetwork(@Network() network: string): Promise<boolean> {
    return (await this.blockList.remove('NETWORK', [checked('network', networkRule, network)])) > 0;
  }
}
