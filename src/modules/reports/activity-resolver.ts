import { Field, Float, Int, ObjectType, Query, Resolver } from 'type-graphql';
import { RefusalCode } from '../../api/refusal.js';
import { Allow } from '../../api/roles.js';
import type { Db } from '../../infra/postgres/database.js';
import { requireSaleRow, SaleId } from '../catalog/index.js';
import type { Activity } from './activity.js';

@ObjectType({ description: 'How often purchases were refused for one reason.' })
class RefusalCount {
  @Field(() => RefusalCode, { description: 'The reason.' })
  code!: string;

  @Field(() => Float, { description: 'Replies so far.' })
  count!: number;
}

@ObjectType({
  description:
    "A sale's traffic on all nodes, about a second old. Its totals start again if Redis loses its data.",
})
class SaleTraffic {
  @Field(() => Int, { description: 'Subscriptions to purchaseAccess. A buyer with two tabs counts twice.' })
  buyersOnline!: number;

  @Field(() => Float, { description: 'Purchases that were answered with an order, repeats included.' })
  orders!: number;

  @Field(() => [RefusalCount], {
    description: 'Purchases that were refused, except those stopped at the entrance or by a block.',
  })
  refusals!: RefusalCount[];
}

@Resolver()
export class ActivityResolver {
  constructor(
    private readonly db: Db,
    private readonly tracker: Activity,
  ) {}

  @Allow('METRICS', 'SALES')
  @Query(() => SaleTraffic, { description: "Admin. Running totals, for charts of a sale's rush." })
  async activity(@SaleId() saleId: string): Promise<SaleTraffic> {
    await requireSaleRow(this.db, saleId);
    return this.tracker.of(saleId);
  }
}
