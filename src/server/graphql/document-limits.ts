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

const MOST = { fields: 1500, aliases: 100, depth: 16, cost: MAX_COST };
/** Checking that fields of one name can be merged takes time for each pair of them. */
const MAX_REPEATS = 20;
const MAX_LOCATED_BYTES = 8000;
/** A line break takes as long to pass as this many other bytes. */
const BYTES_PER_LINE_BREAK = 10;

/**
 * A few short fragments can spread into millions of fields, each of which would be compiled; and
 * aliases inside lists can make a short request ask for a huge reply.
 */
const limitSize: ValidationRule = (context) => {
  const sizeOf = measurerOf(context.getSchema(), context.getDocument());

  function faultOf(definition: DefinitionNode): string | undefined {
    if (definition.kind !== Kind.OPERATION_DEFINITION) return undefined;
    const size = sizeOf(definition);
    const measure = (Object.keys(MOST) as (keyof typeof MOST)[]).find((name) => size[name] > MOST[name]);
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
