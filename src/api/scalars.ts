import { GraphQLScalarType, Kind, valueFromASTUntyped } from 'graphql';
import { GraphQLDateTimeISO } from 'graphql-scalars';

function parseInstant(value: unknown): Date {
  try {
    const date = GraphQLDateTimeISO.parseValue(value);
    if (date.getTime() >= 0 && date.getUTCFullYear() <= 9999) return date;
  } catch {
    // The library's message does not say what a good value looks like.
  }
  throw new TypeError(
    'DateTime must be a real time from 1970 on, with seconds and an offset, such as 2030-11-11T00:00:00+08:00.',
  );
}

/** Resolvers receive a Date. They may return a Date or milliseconds since 1970. */
export const DateTime = new GraphQLScalarType<Date, string>({
  name: 'DateTime',
  description: 'An instant in RFC 3339 form. Input without an offset is refused; output is UTC.',
  serialize: (value) => new Date(value as Date | number).toISOString(),
  parseValue: parseInstant,
  parseLiteral: (node) => parseInstant(valueFromASTUntyped(node)),
});

function parseMoney(value: unknown): number {
  if (Number.isSafeInteger(value) && (value as number) >= 0) return value as number;
  throw new TypeError('Money must be a whole number of minor units, from 0 to 2^53 - 1.');
}

export const Money = new GraphQLScalarType<number, number>({
  name: 'Money',
  description: 'A JSON number: whole minor units of the currency (cents, fen, yen), from 0 to 2^53 - 1.',
  serialize: parseMoney,
  parseValue: parseMoney,
  parseLiteral: (node) => parseMoney(node.kind === Kind.INT ? Number(node.value) : undefined),
});
