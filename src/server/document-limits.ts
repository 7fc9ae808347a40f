import {
  GraphQLError,
  type GraphQLNamedType,
  getNamedType,
  getNullableType,
  isListType,
  isObjectType,
  Kind,
  type ParseOptions,
  type SelectionNode,
  type SelectionSetNode,
  type ValidationRule,
} from 'graphql';

export const PARSE_OPTIONS: ParseOptions = { maxTokens: 5000 };

const MAX_FIELDS = 2000;
const MAX_COST = 20_000;
const LIST_FACTOR = 10;
/** Fields whose one value is large. Any other costs 1. */
const COSTS: Record<string, number> = {
  'Product.description': 50,
  'Query.__schema': 5000,
  'Query.__type': 500,
};

interface Size {
  fields: number;
  cost: number;
}

const NOTHING: Size = { fields: 0, cost: 0 };

/**
 * A few short fragments can spread into millions of fields, each of which would be compiled; and
 * aliases inside lists can make a short request ask for a huge reply.
 */
const limitSize: ValidationRule = (context) => {
  const schema = context.getSchema();
  const fragmentSizes = new Map<string, Size>();

  function sizeOfFragment(name: string): Size {
    if (!fragmentSizes.has(name)) {
      const fragment = context.getFragment(name);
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
    // Introspection's lists are nested deeply but short, so it has a flat price instead.
    const type =
      isObjectType(parent) && !parent.name.startsWith('__')
        ? parent.getFields()[node.name.value]?.type
        : undefined;
    const inner = sizeOfSet(node.selectionSet, getNamedType(type));
    const ownCost = COSTS[`${parent?.name}.${node.name.value}`] ?? 1;
    return {
      fields: 1 + inner.fields,
      cost: ownCost + inner.cost * (isListType(getNullableType(type)) ? LIST_FACTOR : 1),
    };
  }

  function sizeOfSet(set: SelectionSetNode | undefined, parent?: GraphQLNamedType | null): Size {
    const sizes = set?.selections.map((node) => sizeOf(node, parent)) ?? [];
    return sizes.reduce(
      (sum, size) => ({ fields: sum.fields + size.fields, cost: sum.cost + size.cost }),
      NOTHING,
    );
  }

  return {
    OperationDefinition(operation) {
      const { fields, cost } = sizeOfSet(operation.selectionSet, schema.getRootType(operation.operation));
      const refuse = (message: string): void =>
        context.reportError(new GraphQLError(message, { nodes: operation }));
      if (fields > MAX_FIELDS) refuse(`An operation may select at most ${MAX_FIELDS} fields.`);
      else if (cost > MAX_COST)
        refuse(`This operation has a cost of ${cost}, and ${MAX_COST} is the most allowed.`);
    },
  };
};

/** On top of the specification's own. */
export const VALIDATION_RULES: ValidationRule[] = [limitSize];
