import type { Scope } from './scopes.js';

export interface Buyer {
  role: 'buyer';
  buyerId: string;
  /** Identifies the person who owns the account, if the JWT names one. */
  personId?: string;
  /** True for a buyer simulated by `flashgate rehearse`, who may buy only in rehearsal sales. */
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

/** `problem` says why the credentials that were sent were rejected. */
export type Viewer = { role: 'public'; problem?: string } | Buyer | Admin;

/** Where a request came from. */
export interface ClientAddress {
  /** As a 128-bit number, with IPv4 mapped into IPv6. */
  bits: bigint;
  /** What one internet subscriber has: an IPv4 address or an IPv6 /64. Unset if the address is probably a proxy's. */
  subscriberPrefix?: string;
  /** The /24 or /48 network that contains the address. */
  network?: string;
}

/** What the load shedder allowed this request to do, and the caller's time budget. */
export interface Pass {
  readonly caller: { readonly id: string | undefined };
  /** True if the request was admitted only to pay for an order, as when the entrance is shut. */
  readonly mayOnlyPay: boolean;
  /** Takes milliseconds of the node's time from the caller's budget. */
  charge(ms: number): void;
  /** Call it before work that may take `ms`. If it returns false, the work must not run. */
  reserve(ms: number): boolean;
}

/** What every resolver receives, from Apollo, from a compiled operation or from a WebSocket. */
export class Context {
  /** The number of mutations that this request has started. */
  mutations = 0;
  // An object of its own, because Apollo gives resolvers a shallow copy of the context.
  private readonly sharing: { untilMs?: number } = {};

  constructor(
    readonly viewer: Viewer,
    /** May be a function, so that the address is parsed only when needed. Most refusals do not need it. */
    private addressSource: ClientAddress | (() => ClientAddress),
    /** Names the request, or the socket, in the log. */
    readonly requestId: string,
    readonly pass: Pass,
  ) {}

  get address(): ClientAddress {
    if (typeof this.addressSource === 'function') this.addressSource = this.addressSource();
    return this.addressSource;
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

  /** Until this time, the response may be reused for identical requests. It is 0 unless a field called `shareUntil`. */
  get shareableUntilMs(): number {
    return this.sharing.untilMs ?? 0;
  }

  /** The earliest time from all calls applies, so 0 keeps the response private. */
  shareUntil(ms: number): void {
    this.sharing.untilMs = Math.min(ms, this.sharing.untilMs ?? ms);
  }

  /** Unwraps a cached value. The response must not outlive it. */
  share<Value>({ value, expiresAtMs }: { value: Value; expiresAtMs: number }): Value {
    this.shareUntil(expiresAtMs);
    return value;
  }
}
