import { Arg, Ctx, ID, Mutation, Query, Resolver } from 'type-graphql';
import { BuyerId } from '../../api/buyer-id.js';
import type { Context } from '../../api/context.js';
import { ApiError, badInput } from '../../api/errors.js';
import { buyerId as buyerIdRule, checked, newBuyerId } from '../../api/input.js';
import { Allow } from '../../api/roles.js';
import type { Stores } from '../../infra/stores.js';
import { Address, addressRule, type OrderCommandQueue } from '../orders/index.js';
import { Erasure, eraseBuyer } from './erase-buyer.js';

const OptionalBuyerId = (): ReturnType<typeof Arg> =>
  Arg('buyerId', () => ID, { nullable: true, description: 'The admin must give it; a buyer need not.' });

@Resolver()
export class BuyerResolver {
  constructor(
    private readonly stores: Stores,
    private readonly orderCommands: OrderCommandQueue,
  ) {}

  @Allow('buyer', 'ORDERS')
  @Query(() => Address, {
    nullable: true,
    description: "Buyer: their own. Admin: any buyer's. The address that new orders take.",
  })
  async defaultAddress(
    @Ctx() context: Context,
    @OptionalBuyerId() named?: string | null,
  ): Promise<Address | null> {
    const buyerId = resolveBuyerId(context, named);
    const row = await this.stores.accountDb.defaultAddress.findUnique({ where: { buyerId } });
    return row && (row.address as unknown as Address);
  }

  @Allow('buyer', 'ORDERS')
  @Mutation(() => Address, {
    description: "Buyer: their own. Admin: any buyer's. Orders that exist keep the address that they have.",
  })
  async setDefaultAddress(
    @Ctx() context: Context,
    @Arg('address', () => Address, { description: 'The whole new address.' }) input: Address,
    @OptionalBuyerId() named?: string | null,
  ): Promise<Address> {
    const address = checked('address', addressRule, input);
    const buyerId = checked('buyerId', newBuyerId, resolveBuyerId(context, named));
    await this.stores.accountDb.defaultAddress.upsert({
      where: { buyerId },
      create: { buyerId, address },
      update: { address },
    });
    return address;
  }

  @Mutation(() => Erasure, {
    description:
      "Admin. Removes a buyer's addresses, and replaces their id unless it is still needed. It cannot be undone.",
  })
  eraseBuyer(@BuyerId() buyerId: string, @Ctx() context: Context): Promise<Erasure> {
    return eraseBuyer(this.stores, this.orderCommands, context, checked('buyerId', buyerIdRule, buyerId));
  }
}

function resolveBuyerId(context: Context, named?: string | null): string {
  if (context.isAdmin) {
    if (named == null) throw badInput('buyerId', 'must be given by the admin');
    return checked('buyerId', buyerIdRule, named);
  }
  if (named != null && named !== context.buyerId)
    throw new ApiError('FORBIDDEN', 'A buyer can name only themselves.');
  return context.buyerId;
}
