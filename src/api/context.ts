export type Viewer =
  /** `problem` says why credentials that were sent did not count. */
  | { role: 'public'; problem?: string }
  | { role: 'buyer'; buyerId: string; expiresAtMs: number }
  | { role: 'admin' };

/** What every resolver gets, on HTTP, the compiled path and the socket alike. */
export class Context {
  /** Until when anyone who asks the same may be given this response. Zero for a private one. */
  shareableUntilMs = Number.POSITIVE_INFINITY;

  constructor(readonly viewer: Viewer) {}

  get isAdmin(): boolean {
    return this.viewer.role === 'admin';
  }

  /** For fields that allow buyers alone. */
  get buyerId(): string {
    if (this.viewer.role !== 'buyer') throw new Error('This field must be restricted to buyers.');
    return this.viewer.buyerId;
  }

  shareUntil(ms: number): void {
    if (ms < this.shareableUntilMs) this.shareableUntilMs = ms;
  }

  /** Unwraps a cached value. The response must not outlive it. */
  share<Value>({ value, expiresAtMs }: { value: Value; expiresAtMs: number }): Value {
    this.shareUntil(expiresAtMs);
    return value;
  }
}
