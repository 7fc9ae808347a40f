import { hash } from 'node:crypto';
import {
  type DocumentNode,
  type ExecutionResult,
  execute,
  type GraphQLSchema,
  getOperationAST,
  type OperationDefinitionNode,
  type OperationTypeNode,
  parse,
} from 'graphql';
import { type CompiledQuery, compileQuery, isCompiledQuery } from 'graphql-jit';
import { LRUCache } from 'lru-cache';
import type { Context } from '../../api/context.js';
import * as clientDocuments from '../../client/documents.js';
import type { MaybePromise } from '../../infra/maybe-promise.js';
import { COST_MS, COST_MS_PER_BYTE, startStopwatch } from '../overload/costs.js';
import { LeakyBucket } from '../overload/leaky-bucket.js';
import { formatError } from './format-error.js';
import { measurerOf } from './operation-size.js';

/** More accounts or networks than a few dozen clients have. */
const CALLERS_TO_ESTABLISH = 100;
const COMPILE_MS_PER_SECOND = 50;
const COMPILE_BURST_MS = 250;

export type Variables = Record<string, unknown> | null | undefined;

/** A validated operation. It is interpreted until it is established, and compiled from then on. */
export class Operation {
  isEstablished = false;
  readonly source: string;
  readonly kind: OperationTypeNode;
  private readonly weight: number;
  private compiled?: CompiledQuery | ExecutionResult;

  constructor(
    private readonly schema: GraphQLSchema,
    readonly key: string,
    readonly document: DocumentNode,
    readonly name: string | undefined,
    definition: OperationDefinitionNode,
  ) {
    this.source = document.loc?.source.body ?? '';
    this.kind = definition.operation;
    this.weight = measurerOf(schema, document)(definition).weight;
  }

  /** The time to reserve before it runs. An established operation needs no reservation. */
  get reserveMs(): number {
    return this.isEstablished ? 0 : this.weight * COST_MS.weight;
  }

  /** The time that is charged for each byte of its reply. */
  get msPerByte(): number {
    return this.isEstablished ? COST_MS_PER_BYTE.compiled : COST_MS_PER_BYTE.interpreted;
  }

  compile(): CompiledQuery | ExecutionResult {
    this.compiled ??= compileQuery(this.schema, this.document, this.name);
    return this.compiled;
  }

  /** A result with no `data` key means that nothing ran. */
  run(rootValue: unknown, context: Context, variableValues: Variables): MaybePromise<ExecutionResult> {
    if (this.isEstablished) {
      const compiled = this.compile();
      return isCompiledQuery(compiled) ? compiled.query(rootValue, context, variableValues) : compiled;
    }
    const { schema, document, name: operationName } = this;
    context.pass.charge(this.source.length * COST_MS_PER_BYTE.interpretedSource);
    return execute({ schema, document, operationName, rootValue, contextValue: context, variableValues });
  }
}

export const resultText = ({ errors, data }: ExecutionResult): string =>
  JSON.stringify({ errors: errors?.map(formatError), data });

/** Most documents have one operation, and are sent with no name for it. */
const keyOf = (source: string, name: string | null | undefined): string =>
  name ? `${source}\0${name}` : source;

const operationCache = (maxSize: number): LRUCache<string, Operation> =>
  new LRUCache({ max: 500, maxSize, sizeCalculation: ({ source }) => source.length });

/**
 * A cache of validated operations, by source text or persisted-query hash. An operation is "established" if it is
 * flashgate/client's, or if the admin or many callers have used it. Other operations cannot evict an established one.
 */
export class Operations {
  private readonly builtIn = new Map<string, Operation>();
  private readonly established = operationCache(1_000_000);
  private readonly unestablished = operationCache(250_000);
  /** The callers of each unestablished operation. Keyed by digest, so a flood of large documents does not evict it. */
  private readonly users = new LRUCache<string, Set<unknown>>({ max: 5000, memoMethod: () => new Set() });
  private readonly compiling = new LeakyBucket(COMPILE_MS_PER_SECOND, Number.POSITIVE_INFINITY);

  constructor(private readonly schema: GraphQLSchema) {
    // The build has validated them.
    for (const source of Object.values<string>(clientDocuments)) {
      const operation = this.create(source, undefined, parse(source)) as Operation;
      operation.isEstablished = true;
      this.builtIn.set(source, operation);
    }
  }

  /** Otherwise each is compiled at its first use. */
  compileBuiltIn(): void {
    for (const operation of this.builtIn.values()) operation.compile();
  }

  find(source: string, name: string | null | undefined): Operation | undefined {
    const key = keyOf(source, name);
    const operation = this.builtIn.get(key) ?? this.established.get(key) ?? this.unestablished.get(key);
    return operation?.name === (name ?? undefined) ? operation : undefined;
  }

  remember(source: string, name: string | null | undefined, validated: DocumentNode): Operation | undefined {
    const operation = this.find(source, name) ?? this.create(source, name ?? undefined, validated);
    if (operation && !operation.isEstablished) this.unestablished.set(operation.key, operation);
    return operation;
  }

  /** Counts one use of a cached operation, and establishes it if the admin or enough callers have used it. */
  noteUse(operation: Operation, context: Context): void {
    const { isAdmin } = context;
    if (operation.isEstablished || !(isAdmin || this.isPopular(operation, context))) return;
    const elapsedMs = startStopwatch();
    operation.compile();
    if (!isAdmin) this.compiling.add(elapsedMs(), performance.now());
    operation.isEstablished = true;
    this.unestablished.delete(operation.key);
    this.established.set(operation.key, operation);
  }

  private isPopular({ key }: Operation, { viewer, pass }: Context): boolean {
    // Accounts and networks are counted apart, or each client could count twice.
    const users = this.users.memo(viewer.role + hash('sha1', key));
    // Each call from the shop's own machines counts as a new caller, because it is probably for another visitor.
    if (users.size < CALLERS_TO_ESTABLISH) users.add(pass.caller.id ?? users.size);
    return (
      users.size === CALLERS_TO_ESTABLISH && this.compiling.levelAt(performance.now()) < COMPILE_BURST_MS
    );
  }

  private create(source: string, name: string | undefined, document: DocumentNode): Operation | undefined {
    const definition = getOperationAST(document, name);
    return definition
      ? new Operation(this.schema, keyOf(source, name), document, name, definition)
      : undefined;
  }
}

/** The cache key that replaces the source of a persisted query. No valid document starts with a NUL. */
export const persistedSource = (digest: string): string => `\0${digest}`;
