import { Field, ID, InputType, ObjectType } from 'type-graphql';
import { PageOf } from '../../api/paging.js';

@ObjectType({ description: 'What an item is, independent of any sale. Its text is plain text, not markup.' })
export class Product {
  @Field(() => ID, { description: 'Made by Flashgate.' })
  id!: string;

  @Field(() => String, { description: 'The name that buyers see.' })
  name!: string;

  @Field(() => String, { description: 'May be empty.' })
  description!: string;

  @Field(() => String, { nullable: true, description: 'Where the shop hosts a picture of it.' })
  imageUrl!: string | null;
}

@ObjectType({ description: 'One page of products.' })
export class ProductPage extends PageOf(Product) {}

@InputType({ description: 'A new product.' })
export class ProductInput {
  @Field(() => String, { description: 'At most 200 characters.' })
  name!: string;

  @Field(() => String, { defaultValue: '', description: 'At most 10,000 characters.' })
  description!: string;

  @Field(() => String, {
    nullable: true,
    description: 'An http or https URL, or a path that starts with `/`.',
  })
  imageUrl?: string | null;
}

@InputType({
  description: 'Changes to a product, under the rules of ProductInput. What is left out stays as it is.',
})
export class ProductChanges {
  @Field(() => String, { nullable: true, description: 'The new name.' })
  name?: string;

  @Field(() => String, { nullable: true, description: 'The new description.' })
  description?: string;

  @Field(() => String, { nullable: true, description: 'The new picture. Null removes it.' })
  imageUrl?: string | null;
}
