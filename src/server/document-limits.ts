import { GraphQLError, Kind, type ParseOptions, type SelectionSetNode, type ValidationRule } from 'graphql';

export const PARSE_OPTIONS: ParseOptions = { maxTokens: 5000 };

const MAX_FIELDS = 2000;

/** A few short fragments can spread into millions of fields, each of which would be compiled and run. */
const limitFields: ValidationRule = (context) => {
  const fragmentSizes = new Map<string, number>();
  const sizeOfFragment = (name: string): number => {
    if (!fragmentSizes.has(name)) {
      // A cycle stops here, and another rule reports it.
      fragmentSizes.set(name, 0);
      fragmentSizes.set(name, sizeOf(context.getFragment(name)?.selectionSet));
    }
    return fragmentSizes.get(name) as number;
  };
  const sizeOf = (set: SelectionSetNode | undefined): number =>
    (set?.selections ?? []).reduce((size, node) => {
      if (node.kind === Kind.FRAGMENT_SPREAD) return size + sizeOfFragment(node.name.value);
      return size + sizeOf(node.selectionSet) + (node.kind === Kind.FIELD ? 1 : 0);
    }, 0);
  return {
    OperationDefinition(operation) {
      if (sizeOf(operation.selectionSet) <= MAX_FIELDS) return;
      context.reportError(
        new GraphQLError(`An operation may select at most ${MAX_FIELDS} fields.`, { nodes: operation }),
      );
    },
  };
};

/** On top of the specification's own. */
export const VALIDATION_RULES: ValidationRule[] = [limitFields];
