import { persistedSource, type Variables } from '../graphql/operations.js';

export interface Params {
  source: string;
  operationName: string | null | undefined;
  variables: Variables;
}

const isObjectOrAbsent = (value: unknown): value is Variables =>
  value == null || (typeof value === 'object' && !Array.isArray(value));

/** The parameters of a clearly well-formed request. Apollo handles any other, so that all error messages are its own. */
export function paramsOfBody(body: unknown): Params | undefined {
  if (!body || !isObjectOrAbsent(body)) return undefined;
  const { query, operationName, variables, extensions } = body;
  if (!isObjectOrAbsent(variables) || !isObjectOrAbsent(extensions)) return undefined;
  if (operationName != null && typeof operationName !== 'string') return undefined;
  const persisted = extensions?.persistedQuery as { version?: unknown; sha256Hash?: unknown } | undefined;
  if (!persisted)
    return typeof query === 'string' && query[0] !== '\0'
      ? { source: query, operationName, variables }
      : undefined;
  if (query !== undefined || persisted.version !== 1 || typeof persisted.sha256Hash !== 'string')
    return undefined;
  return { source: persistedSource(persisted.sha256Hash), operationName, variables };
}

export function paramsOfSearch(search: string): Params | undefined {
  const body = new Map<string, unknown>();
  for (const [name, text] of new URLSearchParams(search)) {
    const value = name === 'variables' || name === 'extensions' ? parseJson(text) : text;
    if (body.has(name) || value == null) return undefined;
    body.set(name, value);
  }
  return paramsOfBody(Object.fromEntries(body));
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
