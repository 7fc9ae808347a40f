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

  /** What to reserve before it is run. An established one needs nothing. */
  get reserveMs(): number {
    return this.isEstablished ? 0 : this.weight * COST_MS.weight;
  }

  /** What making each byte of its reply is charged. */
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
 * Operations that have passed validation, by their source text or persisted-query hash. An established one is
 * flashgate/client's, or the admin or a crowd has used it. Those are kept apart, where no newcomer can evict them.
 */
export class Operations {
  private readonly shipped = new Map<string, Operation>();
  private readonly established = operationCache(1_000_000);
  private readonly newcomers = operationCache(250_000);
  /** Who has used each newcomer. By digest, so that it outlasts a flood of large documents. */
  private readonly users = new LRUCache<string, Set<unknown>>({ max: 5000, memoMethod: () => new Set() });
  private readonly compiling = new LeakyBucket(COMPILE_MS_PER_SECOND, Number.POSITIVE_INFINITY);

  constructor(private readonly schema: GraphQLSchema) {
    // The build has validated them.
    for (const source of Object.values<string>(clientDocuments)) {
      const operation = this.create(source, undefined, parse(source)) as Operation;
      operation.isEstablished = true;
      this.shipped.set(source, operation);
    }
  }

  find(source: string, name: string | null | undefined): Operation | undefined {
    const key = keyOf(source, name);
    const operation = this.shipped.get(key) ?? this.established.get(key) ?? this.newcomers.get(key);
    return operation?.name === (name ?? undefined) ? operation : undefined;
  }

  remember(source: string, name: string | null | undefined, validated: DocumentNode): Operation | undefined {
    const operation = this.find(source, name) ?? this.create(source, name ?? undefined, validated);
    if (operation && !operation.isEstablished) this.newcomers.set(operation.key, operation);
    return operation;
  }

  /** Counts a use of an operation that was found, and establishes it once it has earned that. */
  noteUse(operation: Operation, { isAdmin, pass }: Context): void {
    if (operation.isEstablished || !(isAdmin || this.hasCrowd(operation, pass.caller.id))) return;
    const elapsedMs = startStopwatch();
    operation.compile();
    if (!isAdmin) this.compiling.add(elapsedMs(), performance.now());
    operation.isEstablished = true;
    this.newcomers.delete(operation.key);
    this.established.set(operation.key, operation);
  }

  private hasCrowd({ key }: Operation, callerId: string | undefined): boolean {
    const users = this.users.memo(hash('sha1', key));
    // Each call from the shop's own machines counts, since it may well be made for another visitor.
    if (users.size < CALLERS_TO_ESTABLISH) users.add(callerId ?? users.size);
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

/** What stands for the source of a persisted query. No document can look like it. */
export const persistedSource = (digest: string): string => `\0${digest}`;
