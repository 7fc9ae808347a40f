export type Viewer =
  /** `problem` says why credentials that were sent did not count. */
  | { role: 'public'; problem?: string }
  | { role: 'buyer'; buyerId: string; expiresAtMs: number }
  | { role: 'admin' };

/** What every resolver gets, on HTTP, the compiled path and the socket alike. */
export class Context {
  // An object of its own, because Apollo gives resolvers a shallow copy of the context.
  private readonly sharing: { untilMs?: number } = {};

  constructor(readonly viewer: Viewer) {}

  get isAdmin(): boolean {
    return this.viewer.role === 'admin';
  }

  /** For fields that allow buyers alone. */
  get buyerId(): string {
    if (this.viewer.role !== 'buyer') throw new Error('This field must be restricted to buyers.');
    return this.viewer.buyerId;
  }

  /** Until when anyone who asks the same may be given this response: never, unless a field said otherwise. */
  get shareableUntilMs(): number {
    return this.sharing.untilMs ?? 0;
  }

  /** The earliest of all the times given wins, so 0 makes the response private for good. */
  shareUntil(ms: number): void {
    this.sharing.untilMs = Math.min(ms, this.sharing.untilMs ?? ms);
  }

  /** Unwraps a cached value. The response must not outlive it. */
  share<Value>({ value, expiresAtMs }: { value: Value; expiresAtMs: number }): Value {
    this.shareUntil(expiresAtMs);
    return value;
  }
}
