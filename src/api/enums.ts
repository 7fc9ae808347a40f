import { registerEnumType } from 'type-graphql';

/** Declares a GraphQL enum from its values and their descriptions. In code a value is its own name. */
export function defineEnum<Value extends string>(
  name: string,
  description: string,
  values: Record<Value, string>,
): { [V in Value]: V } {
  const entries = Object.entries<string>(values);
  const type = Object.fromEntries(entries.map(([value]) => [value, value]));
  const valuesConfig = Object.fromEntries(entries.map(([value, text]) => [value, { description: text }]));
  registerEnumType(type, { name, description, valuesConfig });
  return type as { [V in Value]: V };
}
