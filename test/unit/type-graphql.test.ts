import { graphql } from 'graphql';
import {
  Arg,
  Authorized,
  Field,
  FieldResolver,
  Info,
  InputType,
  ObjectType,
  Query,
  Resolver,
  Root,
  Subscription,
  UseMiddleware,
} from 'type-graphql';
import { describe, expect, it } from 'vitest';
import { Context } from '../../src/api/context.ts';
import { Allow } from '../../src/api/roles.ts';
import { buildSchema } from '../../src/server/graphql/schema.ts';

const shout = async (_action, next) => (await next()).toUpperCase();

@ObjectType()
class Shoe {
  @Field(() => String)
  name!: string;

  @UseMiddleware(shout)
  @Field(() => String)
  brand!: string;

  @Field(() => String, { name: 'colour' })
  color!: string;
}

@InputType()
class Size {
  @Field(() => Number)
  eu!: number;

  get label() {
    return `EU ${this.eu}`;
  }
}

@Resolver(() => Shoe)
class ShoeResolver {
  @Allow('public')
  @Query(() => Shoe)
  shoe() {
    return { name: 'runner', brand: 'comet', color: 'red' };
  }

  @FieldResolver(() => String)
  title(@Root() shoe: Shoe) {
    return `The ${shoe.name}`;
  }

  @Allow('public')
  @UseMiddleware(shout)
  @Query(() => String)
  greeting() {
    return 'hello';
  }

  @Allow('public')
  @Query(() => String)
  ownName(@Info() info) {
    return info.fieldName;
  }

  @Allow('public')
  @Query(() => String)
  size(@Arg('size', () => Size) size: Size) {
    return size.label;
  }

  @UseMiddleware(shout)
  @Query(() => String)
  forAdmins() {
    return 'secret';
  }
}

const run = (source) => {
  const contextValue = new Context({ role: 'public' }, { bits: 0n }, 'test', { charge() {} });
  return graphql({ schema: buildSchema([new ShoeResolver()], {}), source, contextValue });
};

describe("type-graphql's features", () => {
  it('work: middleware, field resolvers, renamed fields, other parameters and input classes', async () => {
    expect(await run('{ shoe { title brand colour } greeting ownName size(size: { eu: 42 }) }')).toEqual({
      data: {
        shoe: { title: 'The runner', brand: 'COMET', colour: 'red' },
        greeting: 'HELLO',
        ownName: 'ownName',
        size: 'EU 42',
      },
    });
  });

  it('run behind the guards', async () => {
    expect((await run('{ forAdmins }')).errors[0].extensions.code).toBe('UNAUTHENTICATED');
  });

  it('fail at start-up where they cannot work', () => {
    @Resolver()
    class TopicResolver {
      @Subscription(() => String, { topics: 'shoes' })
      restocked() {}
    }
    expect(() => buildSchema([new ShoeResolver(), new TopicResolver()], {})).toThrow(/restocked with @Live/);

    @Resolver()
    class RoleResolver {
      @Authorized('staff')
      @Query(() => String)
      forStaff() {}
    }
    expect(() => buildSchema([new RoleResolver()], {})).toThrow(/authChecker/);
  });
});
