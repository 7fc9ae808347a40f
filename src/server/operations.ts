import {
  type DocumentNode,
  type ExecutionResult,
  type GraphQLSchema,
  getOperationAST,
  type OperationTypeNode,
} from 'graphql';
import { type CompiledQuery, compileQuery, isCompiledQuery } from 'graphql-jit';
import { LRUCache } from 'lru-cache';
import type { Context } from '../api/context.js';
import { formatError } from './format-error.js';

export type Variables = Record<string, unknown> | null | undefined;

/** A validated operation. It is compiled when it is first run, so one that is sent only once never is. */
export class Operation {
  private compiled?: CompiledQuery | ExecutionResult;

  constructor(
    private readonly schema: GraphQLSchema,
    readonly document: DocumentNode,
    readonly name: string | undefined,
    readonly kind: OperationTypeNode,
  ) {}

  /** A result with no `data` key means that nothing ran. */
  run(root: unknown, context: Context, variables: Variables): ExecutionResult | Promise<ExecutionResult> {
    this.compiled ??= compileQuery(this.schema, this.document, this.name);
    return isCompiledQuery(this.compiled) ? this.compiled.query(root, context, variables) : this.compiled;
  }
}

export const resultText = ({ errors, data }: ExecutionResult): string =>
  JSON.stringify({ errors: errors?.map(formatError), data });

/** Most documents have one operation, and are sent with no name for it. */
const keyOf = (source: string, name: string | null | undefined): string =>
  name ? `${source}\0${name}` : source;

/** Operations that have passed validation, by their source text or persisted-query hash. */
export class Operations {
  private readonly cache = new LRUCache<string, Operation>({ max: 500, maxSize: 1_000_000 });

  constructor(private readonly schema: GraphQLSchema) {}

  find(source: string, name: string | null | undefined): Operation | undefined {
    const operation = this.cache.get(keyOf(source, name));
    return operation?.name === (name ?? undefined) ? operation : undefined;
  }

  remember(source: string, name: string | null | undefined, validated: DocumentNode): Operation | undefined {
    const kind = getOperationAST(validated, name)?.operation;
    if (!kind) return undefined;
    const operation =
      this.find(source, name) ?? new Operation(this.schema, validated, name ?? undefined, kind);
    this.cache.set(keyOf(source, name), operation, { size: validated.loc?.end || 1 });
    return operation;
  }
}

/** What stands for the source of a persisted query. No document can look like it. */
export const persistedSource = (hash: string): string => `\0${hash}`;
