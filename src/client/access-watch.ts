import { run } from './api.js';
import type { Connection, ConnectionOptions } from './connection.js';
import {
  type Access,
  type Challenge,
  POLL_ACCESS,
  type Refusal,
  WATCH_ACCESS,
  type WatchAccess,
} from './documents.js';
import { Feed } from './feed.js';
import { Observable } from './observable.js';
import { isRefusal } from './refusals.js';

export interface WatchOptions extends ConnectionOptions {
  saleId: string;
}

/** Follows one buyer's access to one sale. */
export class AccessWatch extends Observable<Access | undefined> {
  /** The reason why the watch stopped. Listeners are called once more when this is set. */
  failure?: Error;
  private readonly feed: Feed<WatchAccess, Access>;
  private dealt?: { challenge: Challenge; receivedAtMs: number; lifetimeMs: number };

  constructor(options: WatchOptions, connection: Connection) {
    super(undefined);
    const { saleId } = options;
    const variables = { saleId, withChallenge: false };
    this.feed = new Feed(connection, {
      variables,
      subscription: WATCH_ACCESS,
      read: ({ purchaseAccess: { challenge, ...access } }) => {
        if (challenge) {
          const lifetimeMs = Date.parse(challenge.expiresAt) - Date.parse(challenge.notBefore);
          this.dealt = { challenge, receivedAtMs: performance.now(), lifetimeMs };
        }
        // A buyer may have only so many pictures. Reloads and reconnects after the start must not use them up.
        const hadAsked = variables.withChallenge;
        variables.withChallenge = access.state === 'WAITING_FOR_START' && !access.ticket;
        if (variables.withChallenge && !hadAsked) this.feed.resubscribe();
        return access;
      },
      fetch: async () => (await run(options, POLL_ACCESS, { saleId })).purchaseAccess,
      onValue: (access) => this.set(access),
      onFailure: (error) => this.close(error),
    });
  }

  get isLive(): boolean {
    return this.feed.isLive;
  }

  /** The challenge that came with the token, once. Undefined if the buyer would have too little time to answer it. */
  takeChallenge(): Challenge | undefined {
    if (!this.dealt) return undefined;
    const { challenge, receivedAtMs, lifetimeMs } = this.dealt;
    this.dealt = undefined;
    const ageMs = performance.now() - receivedAtMs;
    return ageMs < lifetimeMs / 2
      ? { ...challenge, waitMs: Math.max(Math.ceil(challenge.waitMs - ageMs), 0) }
      : undefined;
  }

  /** Resolves with the first access, from now on, that passes `test`. */
  until(test: (access: Access) => boolean): Promise<Access> {
    const passing = (): Access | undefined => (this.current && test(this.current) ? this.current : undefined);
    if (this.failure) return Promise.reject(this.failure);
    const known = passing();
    if (known) return Promise.resolve(known);
    return new Promise((resolve, reject) => {
      const stop = this.subscribe(() => {
        const access = passing();
        if (this.failure) reject(this.failure);
        else if (access) resolve(access);
        else return;
        stop();
      });
    });
  }

  /** Runs a mutation that changes the access. Once this resolves, `current` is no older than its reply. */
  async change(mutation: () => Promise<Access | Refusal>): Promise<Access | Refusal> {
    const takeReply = this.feed.expectReply();
    const result = await mutation();
    if (isRefusal(result)) return result;
    takeReply(result);
    // An update that arrived before the reply may show the state before or after the change.
    if (this.current?.state !== result.state) await this.poll();
    return result;
  }

  async poll(): Promise<void> {
    await this.feed.poll();
  }

  close(reason = new Error('The buyer has left the sale.')): void {
    this.failure ??= reason;
    this.feed.close();
    this.set(this.current);
  }
}
