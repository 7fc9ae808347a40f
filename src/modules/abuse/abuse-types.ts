import { Field, ID, Int, ObjectType } from 'type-graphql';
import { defineEnum } from '../../api/enums.js';
import { PageOf } from '../../api/paging.js';
import { DateTime } from '../../api/scalars.js';

export const ClusterKind = defineEnum('ClusterKind', 'What the accounts of a cluster have in common.', {
  BUYER: 'It is one account.',
  ADDRESS: 'An IPv4 address, or an IPv6 /64.',
  NETWORK: 'An IPv4 /24, or an IPv6 /48.',
  DELIVERY_ADDRESS: 'Where their orders go, ignoring the name, case, spaces and punctuation.',
});
export type ClusterKind = keyof typeof ClusterKind;

@ObjectType({
  description:
    'Accounts in one sale that one person seems to control. Flashgate only reports them, and takes no action.',
})
export class Cluster {
  @Field(() => ClusterKind, { description: 'What they have in common.' })
  kind!: ClusterKind;

  @Field(() => String, {
    description:
      "The buyer's id, the address or the network. For a delivery address, a digest: the buyers' orders show it.",
  })
  key!: string;

  @Field(() => Int, { description: 'From 10, for a shared address alone, to 100.' })
  score!: number;

  @Field(() => [String], { description: 'Why it was flagged, in words.' })
  reasons!: string[];

  @Field(() => Int, { description: 'How many accounts it has.' })
  accounts!: number;

  @Field(() => [ID], { description: 'Up to 100 of them.' })
  buyerIds!: string[];
}

export const BlockKind = defineEnum('BlockKind', 'What a block applies to.', {
  BUYER: 'One account.',
  NETWORK: 'Every request from a range of addresses.',
});

@ObjectType({ description: 'Stops an account or a network from buying, in every sale.' })
export class Block {
  @Field(() => BlockKind, { description: 'What it applies to.' })
  kind!: string;

  @Field(() => String, { description: "The buyer's id, or the network in CIDR form." })
  value!: string;

  @Field(() => String, { description: "The admin's note. Buyers never see it." })
  reason!: string;

  @Field(() => DateTime, { description: 'Since when.' })
  createdAt!: Date;
}

@ObjectType({ description: 'One page of blocks.' })
export class BlockPage extends PageOf(Block) {}
