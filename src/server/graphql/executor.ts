import type { ExecutionResult } from 'graphql';
import type { Context } from '../../api/context.js';
import type { Refusal } from '../../api/refusal.js';
import type { MaybePromise } from '../../infra/maybe-promise.js';
import { COST_MS } from '../overload/costs.js';
import type { Entrance } from '../overload/entrance.js';
import type { Meter } from '../overload/meter.js';
import type { Operation, Operations, Variables } from './operations.js';

/** Each one that is wrong costs an error object. */
const MAX_JSON_VALUES = 1000;

export const TOO_MANY_VALUES = `The request has more than ${MAX_JSON_VALUES} JSON values.`;

/** `request` is the parsed JSON of a request of this many bytes. It stops counting at the limit. */
export function hasTooManyValues({ isAdmin }: Context, bytes: number, request: unknown): boolean {
  if (isAdmin || bytes <= MAX_JSON_VALUES) return false;
  const values = [request];
  for (const value of values) {
    const inner = typeof value === 'object' && value !== null ? Object.values(value) : [];
    if (values.length + inner.length > MAX_JSON_VALUES) return true;
    values.push(...inner);
  }
  return false;
}

/** Runs the queries and mutations that the load shedder has let in, for HTTP and sockets alike. */
export class Executor {
  constructor(
    private readonly operations: Operations,
    private readonly entrance: Entrance,
  ) {}

  /** Counts a request as in flight for as long as `work` takes. */
  async inFlight<Result>(context: Context, meter: Meter, work: () => MaybePromise<Result>): Promise<Result> {
    meter.charge(COST_MS.request);
    const enteredAtMs = context.isAdmin ? undefined : this.entrance.enter();
    try {
      return await work();
    } finally {
      meter.release();
      if (enteredAtMs !== undefined) this.entrance.leave(enteredAtMs);
    }
  }

  /** Refuses a large operation that the node has no time for. A result with no `data` key means that nothing ran. */
  run(
    operation: Operation,
    variables: Variables,
    context: Context,
    meter: Meter,
  ): MaybePromise<ExecutionResult> | Refusal {
    this.operations.noteUse(operation, context);
    return meter.reserve(operation.reserveMs)
      ? operation.run(undefined, context, variables)
      : (meter.refusal as Refusal);
  }
}
