import {
  type DocumentNode,
  type FieldNode,
  type GraphQLField,
  type GraphQLNamedType,
  type GraphQLSchema,
  getNamedType,
  getNullableType,
  isListType,
  isObjectType,
  Kind,
  type OperationDefinitionNode,
  type SelectionNode,
  type SelectionSetNode,
} from 'graphql';
import { MAX_PAGE } from '../../api/paging.js';

export const MAX_COST = 20_000;
/** The size that is assumed for a page if `first` is a variable. */
const ASSUMED_PAGE = 100;
const LIST_FACTOR = 10;
/** Fields whose one value is large. Any other costs 1. */
const COSTS: Record<string, number> = {
  'Product.description': 50,
  'Draw.tickets': 12_000,
  'Query.__schema': 5000,
  'Query.__type': 500,
};

export interface Size {
  fields: number;
  aliases: number;
  depth: number;
  cost: number;
  /** Like `cost`, but with each page as long as was asked for. */
  weight: number;
}

const NOTHING: Size = { fields: 0, aliases: 0, depth: 0, cost: 0, weight: 0 };

/** How many times longer than any other list the field's page is. */
function pageFactorOf(node: FieldNode, field: GraphQLField<unknown, unknown> | undefined): number {
  const first = field?.args.find(({ name }) => name === 'first');
  if (!first) return 1;
  const given = node.arguments?.find(({ name }) => name.value === 'first')?.value;
  const rows = given ? (given.kind === Kind.INT ? given.value : ASSUMED_PAGE) : first.defaultValue;
  return Math.min(Math.max(Number(rows), 1), MAX_PAGE) / LIST_FACTOR;
}

/** Returns a function that measures the document's operations, with fragments expanded. The document may be invalid. */
export function measurerOf(
  schema: GraphQLSchema,
  document: DocumentNode,
): (operation: OperationDefinitionNode) => Size {
  const fragments = new Map(
    document.definitions.flatMap((node) =>
      node.kind === Kind.FRAGMENT_DEFINITION ? [[node.name.value, node]] : [],
    ),
  );
  const fragmentSizes = new Map<string, Size>();

  function sizeOfFragment(name: string): Size {
    if (!fragmentSizes.has(name)) {
      const fragment = fragments.get(name);
      // A cycle stops here, and another rule reports it.
      fragmentSizes.set(name, NOTHING);
      if (fragment)
        fragmentSizes.set(
          name,
          sizeOfSet(fragment.selectionSet, schema.getType(fragment.typeCondition.name.value)),
        );
    }
    return fragmentSizes.get(name) as Size;
  }

  function sizeOf(node: SelectionNode, parent?: GraphQLNamedType | null): Size {
    if (node.kind === Kind.FRAGMENT_SPREAD) return sizeOfFragment(node.name.value);
    if (node.kind === Kind.INLINE_FRAGMENT) {
      return sizeOfSet(
        node.selectionSet,
        node.typeCondition ? schema.getType(node.typeCondition.name.value) : parent,
      );
    }
    // Introspection's lists are deeply nested but short, so it has a fixed cost, and may not use aliases.
    const field =
      isObjectType(parent) && !parent.name.startsWith('__') ? parent.getFields()[node.name.value] : undefined;
    const inner = sizeOfSet(node.selectionSet, getNamedType(field?.type));
    const factor = isListType(getNullableType(field?.type)) ? LIST_FACTOR : 1;
    const isInIntrospection = !parent || parent.name.startsWith('__');
    const ownCost =
      node.alias && isInIntrospection ? MAX_COST : (COSTS[`${parent?.name}.${node.name.value}`] ?? 1);
    return {
      fields: 1 + inner.fields,
      aliases: (node.alias ? 1 : 0) + inner.aliases,
      depth: 1 + inner.depth,
      cost: ownCost + inner.cost * factor,
      weight: ownCost + inner.weight * factor * pageFactorOf(node, field),
    };
  }

  function sizeOfSet(set: SelectionSetNode | undefined, parent?: GraphQLNamedType | null): Size {
    const sizes = set?.selections.map((node) => sizeOf(node, parent)) ?? [];
    return sizes.reduce(
      (sum, size) => ({
        fields: sum.fields + size.fields,
        aliases: sum.aliases + size.aliases,
        depth: Math.max(sum.depth, size.depth),
        cost: sum.cost + size.cost,
        weight: sum.weight + size.weight,
      }),
      NOTHING,
    );
  }

  return ({ selectionSet, operation }) => sizeOfSet(selectionSet, schema.getRootType(operation));
}
