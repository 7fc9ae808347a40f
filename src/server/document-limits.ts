import {
  type DefinitionNode,
  type DocumentNode,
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
  visit,
} from 'graphql';

export const PARSE_OPTIONS: ParseOptions = { maxTokens: 5000 };

const MOST: Size = { fields: 1500, aliases: 100, depth: 16, cost: 20_000 };
/** Checking that fields of one name can be merged takes time for each pair of them. */
const MAX_REPEATS = 20;
const MAX_LOCATED_BYTES = 8000;
/** A line break takes as long to pass as this many other bytes. */
const BYTES_PER_LINE_BREAK = 10;
const LIST_FACTOR = 10;
/** Fields whose one value is large. Any other costs 1. */
const COSTS: Record<string, number> = {
  'Product.description': 50,
  'Draw.tickets': 12_000,
  'Query.__schema': 5000,
  'Query.__type': 500,
};

interface Size {
  fields: number;
  aliases: number;
  depth: number;
  cost: number;
}

const NOTHING: Size = { fields: 0, aliases: 0, depth: 0, cost: 0 };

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
    // Introspection's lists are nested deeply but short, so it has a flat price instead, and no aliases.
    const type =
      isObjectType(parent) && !parent.name.startsWith('__')
        ? parent.getFields()[node.name.value]?.type
        : undefined;
    const inner = sizeOfSet(node.selectionSet, getNamedType(type));
    const isInIntrospection = !parent || parent.name.startsWith('__');
    const ownCost =
      node.alias && isInIntrospection ? MOST.cost : (COSTS[`${parent?.name}.${node.name.value}`] ?? 1);
    return {
      fields: 1 + inner.fields,
      aliases: (node.alias ? 1 : 0) + inner.aliases,
      depth: 1 + inner.depth,
      cost: ownCost + inner.cost * (isListType(getNullableType(type)) ? LIST_FACTOR : 1),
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
      }),
      NOTHING,
    );
  }

  function faultOf(definition: DefinitionNode): string | undefined {
    if (definition.kind !== Kind.OPERATION_DEFINITION) return undefined;
    const size = sizeOfSet(definition.selectionSet, schema.getRootType(definition.operation));
    const measure = (Object.keys(MOST) as (keyof Size)[]).find((name) => size[name] > MOST[name]);
    return (
      measure &&
      `This operation is too big: ${measure} ${size[measure]}, and ${MOST[measure]} is the most allowed.`
    );
  }

  return {
    Document(document) {
      const fault = document.definitions.map(faultOf).find(Boolean) ?? repeatFaultOf(document);
      if (fault) context.reportError(new GraphQLError(fault));
      // Null takes the document out of the visit, so the other rules spend no time on it.
      return fault ? null : undefined;
    },
  };
};

/** Counts, over the whole document, the fields that would land in the same place. */
function repeatFaultOf(document: DocumentNode): string | undefined {
  const counts = new Map<string, number>();
  const parents = [''];
  let fault: string | undefined;
  visit(document, {
    Field: {
      enter(node) {
        const name = (node.alias ?? node.name).value;
        const path = `${parents.at(-1)}.${name}`;
        counts.set(path, (counts.get(path) ?? 0) + 1);
        // Apollo Client adds it to every fragment.
        const most = name === '__typename' ? 10 * MAX_REPEATS : MAX_REPEATS;
        if ((counts.get(path) as number) > most)
          fault = `The field ${name} is repeated more than ${most} times.`;
        parents.push(path);
      },
      leave: () => void parents.pop(),
    },
  });
  return fault;
}

/** An error finds the line of each node that it names by reading the source, which in a long one can take seconds in all. */
const dropLocationsIfLong: ValidationRule = () => ({
  Document(document) {
    const { end = 0, endToken } = document.loc ?? {};
    if (end + BYTES_PER_LINE_BREAK * (endToken?.line ?? 0) <= MAX_LOCATED_BYTES) return;
    for (const definition of document.definitions)
      visit(definition, { enter: (node) => void Object.assign(node, { loc: undefined }) });
  },
});

/** On top of the specification's own. */
export const VALIDATION_RULES: ValidationRule[] = [dropLocationsIfLong, limitSize];
