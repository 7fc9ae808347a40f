import {
  type DefinitionNode,
  type DocumentNode,
  GraphQLError,
  Kind,
  type ParseOptions,
  type ValidationRule,
  visit,
} from 'graphql';
import { MAX_COST, measurerOf } from './operation-size.js';

export const PARSE_OPTIONS: ParseOptions = { maxTokens: 5000 };

const LIMITS = { fields: 1500, aliases: 100, depth: 16, cost: MAX_COST };
/** Checking that fields of one name can be merged takes time for each pair of them. */
const MAX_REPEATS = 20;
const MAX_LOCATED_BYTES = 8000;
/** Scanning a line break takes as long as scanning this many other bytes. */
const BYTES_PER_LINE_BREAK = 10;

/**
 * A few short fragments can spread into millions of fields, each of which would be compiled; and
 * aliases inside lists can make a short request ask for a huge reply.
 */
const limitSize: ValidationRule = (context) => {
  const sizeOf = measurerOf(context.getSchema(), context.getDocument());

  function sizeProblemOf(definition: DefinitionNode): string | undefined {
    if (definition.kind !== Kind.OPERATION_DEFINITION) return undefined;
    const size = sizeOf(definition);
    const measure = (Object.keys(LIMITS) as (keyof typeof LIMITS)[]).find(
      (name) => size[name] > LIMITS[name],
    );
    return (
      measure &&
      `This operation is too big: ${measure} ${size[measure]}, and ${LIMITS[measure]} is the most allowed.`
    );
  }

  return {
    Document(document) {
      const problem = document.definitions.map(sizeProblemOf).find(Boolean) ?? repeatProblemOf(document);
      if (problem) context.reportError(new GraphQLError(problem));
      // Null takes the document out of the visit, so the other rules spend no time on it.
      return problem ? null : undefined;
    },
  };
};

/** Counts, over the whole document, the fields that have the same path in the response. */
function repeatProblemOf(document: DocumentNode): string | undefined {
  const counts = new Map<string, number>();
  const parents = [''];
  let problem: string | undefined;
  visit(document, {
    Field: {
      enter(node) {
        const name = (node.alias ?? node.name).value;
        const path = `${parents.at(-1)}.${name}`;
        counts.set(path, (counts.get(path) ?? 0) + 1);
        // Apollo Client adds it to every fragment.
        const limit = name === '__typename' ? 10 * MAX_REPEATS : MAX_REPEATS;
        if ((counts.get(path) as number) > limit)
          problem = `The field ${name} is repeated more than ${limit} times.`;
        parents.push(path);
      },
      leave: () => void parents.pop(),
    },
  });
  return problem;
}

/** Each error scans the source to find its line and column. For a long source, that can take seconds in total. */
const dropLocationsIfLong: ValidationRule = () => ({
  Document(document) {
    const { end = 0, endToken } = document.loc ?? {};
    if (end + BYTES_PER_LINE_BREAK * (endToken?.line ?? 0) <= MAX_LOCATED_BYTES) return;
    for (const definition of document.definitions)
      visit(definition, { enter: (node) => void Object.assign(node, { loc: undefined }) });
  },
});

/** These run in addition to the rules of the GraphQL specification. */
export const VALIDATION_RULES: ValidationRule[] = [dropLocationsIfLong, limitSize];
