/** A value that changes. `subscribe` fits Svelte's stores, and with `current`, React's `useSyncExternalStore`. */
export class Observable<Value> {
  private readonly listeners = new Set<(value: Value) => void>();

  constructor(private value: Value) {}

  get current(): Value {
    return this.value;
  }

  /** Calls `listener` now and at each change, until the returned function is called. */
  readonly subscribe = (listener: (value: Value) => void): (() => void) => {
    this.listeners.add(listener);
    listener(this.value);
    return () => void this.listeners.delete(listener);
  };

  protected set(value: Value): void {
    this.value = value;
    for (const listener of this.listeners) listener(this.value);
  }
}
