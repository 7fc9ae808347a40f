/** What is usually in memory, and must otherwise be waited for. A request that waits for nothing is far cheaper. */
export type MaybePromise<Value> = Value | Promise<Value>;

/** Like `then`, but with no promise for a value that is already there. */
export function andThen<Value, Next>(
  value: MaybePromise<Value>,
  next: (value: Value) => MaybePromise<Next>,
): MaybePromise<Next> {
  return value instanceof Promise ? value.then(next) : next(value);
}
