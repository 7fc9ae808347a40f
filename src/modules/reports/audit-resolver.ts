import { Arg, Field, ID, ObjectType, Query, Resolver } from 'type-graphql';
import type { Stores } from '../../infra/stores.js';
import { findProblems } from './audit.js';

@ObjectType({ description: 'Whether units and money add up.' })
class Audit {
  @Field(() => Boolean, { description: 'True if there are no problems.' })
  ok!: boolean;

  @Field(() => [String], { description: 'Each difference, in words.' })
  problems!: string[];
}

@Resolver()
export class AuditResolver {
  constructor(private readonly stores: Stores) {}

  @Query(() => Audit, {
    description:
      'Admin. Recounts units and money from the order and ledger rows, and compares Redis. Safe during a rush.',
  })
  async audit(
    @Arg('saleId', () => ID, {
      nullable: true,
      description: 'This sale, and the wallets in its currency. Leave out for everything.',
    })
    saleId?: string | null,
  ): Promise<Audit> {
    const problems = await findProblems(this.stores, saleId);
    return { ok: problems.length === 0, problems };
  }
}
