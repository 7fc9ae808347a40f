import type { Scope } from './scopes.js';

export interface Buyer {
  role: 'buyer';
  buyerId: string;
  /** Stands for the person behind the account, where the JWT names one. */
  personId?: string;
  /** Made up by `flashgate rehearse`, and let into no other sale. */
  isRehearsing?: boolean;
  claims: Record<string, unknown>;
  expiresAtMs: number;
}

export interface Admin {
  role: 'admin';
  keyName: string;
  /** Unset for the admin token, which may do everything. */
  scopes?: Scope[];
}

/** `problem` says why credentials that were sent did not count. */
export type Viewer = { role: 'public'; problem?: string } | Buyer | Admin;

/** Where a request came from. */
export interface ClientAddress {
  /** As a 128-bit number, with IPv4 mapped into IPv6. */
  bits: bigint;
  /** What one subscriber has: an IPv4 address or an IPv6 /64. Unset where it may well be a proxy's. */
  subscriberPrefix?: string;
  /** The /24 or /48 around the line. */
  network?: string;
}

/** The terms on which a request was let in. */
export interface Pass {
  readonly caller: { readonly id: string | undefined };
  /** Let past a shut entrance in order to pay, and for nothing else. */
  readonly mayOnlyPay: boolean;
  /** Takes milliseconds of the node's time from the caller's budget. */
  charge(ms: number): void;
  /** Call before running what may take this long. If it says no, nothing may run. */
  reserve(ms: number): boolean;
}

/** What every resolver gets, on HTTP, the compiled path and the socket alike. */
export class Context {
  /** How many this request has begun. */
  mutations = 0;
  // An object of its own, because Apollo gives resolvers a shallow copy of the context.
  private readonly sharing: { untilMs?: number } = {};

  constructor(
    readonly viewer: Viewer,
    /** A function where the address is still to be worked out, since most refusals never need it. */
    private whence: ClientAddress | (() => ClientAddress),
    /** Names the request, or the socket, in the log. */
    readonly requestId: string,
    readonly pass: Pass,
  ) {}

  get address(): ClientAddress {
    if (typeof this.whence === 'function') this.whence = this.whence();
    return this.whence;
  }

  get isAdmin(): boolean {
    return this.viewer.role === 'admin';
  }

  hasScope(scope: Scope): boolean {
    return this.viewer.role === 'admin' && (this.viewer.scopes?.includes(scope) ?? true);
  }

  /** For fields that allow buyers alone. */
  get buyer(): Buyer {
    if (this.viewer.role !== 'buyer') throw new Error('This field must be restricted to buyers.');
    return this.viewer;
  }

  get buyerId(): string {
    return this.buyer.buyerId;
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
