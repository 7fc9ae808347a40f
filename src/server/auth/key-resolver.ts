import { Arg, Field, Mutation, ObjectType, Query, Resolver } from 'type-graphql';
import { z } from 'zod';
import { checked, listOf } from '../../api/input.js';
import { DateTime } from '../../api/scalars.js';
import { Scope } from '../../api/scopes.js';
import type { ApiKeys } from './api-keys.js';

@ObjectType({ description: "A bearer token for one of the shop's systems, limited to some scopes." })
class ApiKey {
  @Field(() => String, { description: 'The name of the key, which appears in the log.' })
  name!: string;

  @Field(() => [Scope], { description: 'The parts of the admin API that the key may call.' })
  scopes!: string[];

  @Field(() => String, {
    nullable: true,
    description: 'The bearer token. Only createApiKey returns it, because only its hash is stored.',
  })
  secret?: string;

  @Field(() => DateTime, { description: 'When the key was created.' })
  createdAt!: Date;

  @Field(() => DateTime, { nullable: true, description: 'When the key was revoked.' })
  revokedAt!: Date | null;
}

const nameRule = z
  .string()
  .regex(/^[\p{L}\p{N}._-]{1,60}$/u, 'must be 1 to 60 letters, digits, dots, dashes or underscores');

const Name = (): ReturnType<typeof Arg> =>
  Arg('name', () => String, { description: "The key's name. A name cannot be reused." });

@Resolver()
export class KeyResolver {
  constructor(private readonly keys: ApiKeys) {}

  @Query(() => [ApiKey], { description: 'Admin. Every key, without its secret.' })
  apiKeys(): Promise<ApiKey[]> {
    return this.keys.list();
  }

  @Mutation(() => ApiKey, {
    description: 'Admin. Creates a key. If the reply is lost, revoke the key and create another.',
  })
  createApiKey(
    @Name() name: string,
    @Arg('scopes', () => [Scope], { description: 'At least one.' }) scopes: Scope[],
  ): Promise<ApiKey> {
    checked('scopes', listOf(z.string(), 1, 5), scopes);
    return this.keys.create(checked('name', nameRule, name), scopes);
  }

  @Mutation(() => ApiKey, { description: 'Admin. The key stops working on every node within a second.' })
  revokeApiKey(@Name() name: string): Promise<ApiKey> {
    return this.keys.revoke(name);
  }
}
