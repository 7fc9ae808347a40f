import { Arg, Ctx, ID, Mutation, Query, Resolver } from 'type-graphql';
import type { Context } from '../../api/context.js';
import { isId } from '../../api/input.js';
import { After, First, MAX_PAGE, type Page, PageRequest } from '../../api/paging.js';
import { Allow, Shareable } from '../../api/roles.js';
import type { Db } from '../../infra/postgres/database.js';
import type { Catalog } from './catalog.js';
import { CreationKey } from './create-once.js';
import { Product, ProductChanges, ProductInput, ProductPage } from './product-types.js';
import { createProduct, updateProduct } from './products.js';

@Resolver()
export class ProductResolver {
  constructor(
    private readonly db: Db,
    private readonly catalog: Catalog,
  ) {}

  @Shareable()
  @Query(() => Product, {
    nullable: true,
    description: 'Public, unless the only sales that offer it are drafts.',
  })
  async product(
    @Arg('id', () => ID, { description: "The product's id." }) id: string,
    @Ctx() context: Context,
  ): Promise<Product | null> {
    if (context.hasScope('SALES')) return isId(id) ? this.db.product.findUnique({ where: { id } }) : null;
    return context.share(await this.catalog.product(id));
  }

  @Allow('SALES')
  @Query(() => ProductPage, { description: 'Admin. Every product.' })
  async products(@First(100, MAX_PAGE) first: number, @After() after?: string): Promise<Page<Product>> {
    const request = new PageRequest(first, after, MAX_PAGE);
    return request.page(await this.db.product.findMany(request.query({})), (product) => product);
  }

  @Allow('SALES')
  @Mutation(() => Product, { description: 'Admin. Adds a product that sales can then offer.' })
  createProduct(
    @Arg('input', () => ProductInput, { description: 'The product.' }) input: ProductInput,
    @CreationKey() idempotencyKey?: string,
  ): Promise<Product> {
    return createProduct(this.db, input, idempotencyKey);
  }

  @Allow('SALES')
  @Mutation(() => Product, { description: 'Admin. Changes a product, in every sale that offers it.' })
  updateProduct(
    @Arg('productId', () => ID, { description: "The product's id." }) productId: string,
    @Arg('input', () => ProductChanges, { description: 'What to change.' }) input: ProductChanges,
  ): Promise<Product> {
    return this.catalog.edit(updateProduct(this.db, productId, input));
  }
}
