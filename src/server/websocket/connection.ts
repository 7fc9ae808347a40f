import type { Duplex } from 'node:stream';
import type { GraphQLError } from 'graphql';
import { CloseCode } from 'graphql-ws';
import type { WebSocket } from 'ws';
import type { ClientAddress, Viewer } from '../../api/context.js';
import { Refusal } from '../../api/refusal.js';
import { atEndOfTick } from '../../infra/tick.js';
import type { ClientAddresses } from '../auth/client-address.js';
import type { SignIn } from '../auth/sign-in.js';
import { errorOf } from '../graphql/format-error.js';
import type { Origins } from '../http/origins.js';
import type { Callers } from '../overload/callers.js';
import { COST_MS, COST_MS_PER_BYTE } from '../overload/costs.js';
import type { Entrance } from '../overload/entrance.js';
import type { LoadShedder } from '../overload/load-shedder.js';
import type { Meter } from '../overload/meter.js';
import type { SocketQuota } from '../overload/socket-quota.js';
import { FrameWriter } from './frame-writer.js';

const TRY_AGAIN_LATER = 1013;
const ANONYMOUS: Viewer = { role: 'public' };
const SUBSCRIPTION_BURST = 40;
const SUBSCRIPTIONS_PER_BEAT = 3;

export interface SocketParts {
  signIn: SignIn;
  origins: Origins;
  addresses: ClientAddresses;
  entrance: Entrance;
  quota: SocketQuota;
  callers: Callers;
  shedder: LoadShedder;
}

/** What the handshake says of a socket. */
export interface Peer {
  address: ClientAddress;
  payingAddress: ClientAddress;
  requestId: string;
  /** Pays for the socket unless its caller does: one who says who they are, and has budget left. */
  waste: Meter;
}

/** One client's socket: who they are, what they may still do, and when it closes. */
export class Connection {
  /** Anonymous until the client has said who it is. */
  viewer = ANONYMOUS;
  meter: Meter;
  private authorization?: string;
  /** Queries and mutations that have not been answered yet. */
  private running = 0;
  /** Set while the socket waits for those answers before it closes. */
  private closing?: [code: number, reason: string];
  private leaveQuota?: () => void;
  answeredPing = true;
  /** Of the heartbeat, counted up each second. It starts anywhere, which spreads the pings. */
  beats = Math.floor(Math.random() * 1000);
  private subscribedAtBeat = 0;
  private recentSubscriptions = 0;
  private framesReceived = 0;
  /** Messages that have arrived, and have not been handled yet. */
  readonly inbox: Buffer[] = [];
  lastMessageBytes = 0;
  /** The size of the message that opened each subscription, which is kept for as long as that lasts. */
  readonly keptBytes = new Map<string, number>();
  readonly output: FrameWriter;

  constructor(
    readonly socket: WebSocket,
    private readonly stream: Duplex,
    private readonly parts: SocketParts,
    readonly peer: Peer,
  ) {
    this.meter = peer.waste;
    this.output = new FrameWriter(socket, stream);
  }

  get isOpen(): boolean {
    return this.socket.readyState === this.socket.OPEN && !this.closing;
  }

  /** Signs the client in, and closes the socket unless there is room for them. */
  async admit(authorization: string | undefined): Promise<void> {
    const { signIn, callers, shedder, quota } = this.parts;
    const addressOf = (): ClientAddress => this.peer.payingAddress;
    const viewer = signIn.adminOf(authorization) ?? (await callers.identify(authorization, addressOf));
    if (viewer instanceof Refusal) return this.turnAway('Too busy');
    const meter = shedder.routineMeter(callers.budgets.callerOf(viewer, addressOf));
    if (!this.canAfford(meter)) return;
    this.viewer = viewer;
    this.authorization = authorization;
    this.meter = meter;
    const refusal = shedder.admit(viewer, meter);
    meter.charge(COST_MS.socket);
    if (refusal) return this.turnAway('Too busy');
    if (viewer.role === 'admin' || !this.isOpen) return;
    this.leaveQuota = quota.assign(viewer.role === 'buyer' ? viewer.buyerId : undefined);
    if (!this.leaveQuota) this.turnAway('Too many sockets');
  }

  /** Call once it has closed. */
  release(): void {
    this.leaveQuota?.();
    if (this.meter === this.peer.waste) this.meter.charge(COST_MS.socket);
  }

  /** Charges for a frame, and says whether to act on it. */
  receive({ length }: Buffer): boolean {
    const { meter } = this;
    // The first says who the caller is, and is paid for with the socket.
    if (this.framesReceived++ === 0) return true;
    meter.charge(COST_MS.message + length * COST_MS_PER_BYTE.received);
    if (this.isOpen) return !this.closeIfExpired() && this.canAfford(meter);
    // A closing socket is still read, for as long as the client cares to send.
    if (meter.check()) this.socket.terminate();
    return false;
  }

  /** Closes the socket if its caller has had their share. Skipping an event instead would leave them out of date. */
  canAfford(meter: Meter): boolean {
    if (this.isOpen && meter.check()) this.turnAway('Over budget');
    return this.isOpen;
  }

  turnAway(reason: string): void {
    this.parts.entrance.turnedAway++;
    this.close(TRY_AGAIN_LATER, reason);
  }

  /** The errors for one operation that was shed. */
  refuse(refusal: Refusal): GraphQLError[] {
    this.parts.entrance.turnedAway++;
    return [errorOf(refusal)];
  }

  /** Waits for the answers that the client is owed, because a purchase with no answer has an unknown outcome. */
  close(code: number, reason: string): void {
    if (this.running === 0) this.socket.close(code, reason);
    else this.closing ??= [code, reason];
  }

  async keepOpenFor<Answer>(answer: Promise<Answer>): Promise<Answer> {
    this.running++;
    try {
      return await answer;
    } finally {
      // The answer and its `complete` message are sent during this tick, and leave in one write.
      this.stream.cork();
      atEndOfTick(() => {
        this.stream.uncork();
        if (--this.running === 0 && this.closing) this.socket.close(...this.closing);
      });
    }
  }

  /** A new document must be validated, and a subscription may read a store, so a socket cannot churn through them. */
  maySubscribe(): boolean {
    const elapsed = this.beats - this.subscribedAtBeat;
    this.subscribedAtBeat = this.beats;
    this.recentSubscriptions = Math.max(this.recentSubscriptions - elapsed * SUBSCRIPTIONS_PER_BEAT, 0);
    if (this.recentSubscriptions >= SUBSCRIPTION_BURST) return false;
    this.recentSubscriptions++;
    return true;
  }

  /** Closes the socket if its JWT has expired, or its API key is revoked. graphql-ws clients then connect again. */
  closeIfExpired(): boolean {
    const { signIn } = this.parts;
    const expired =
      this.viewer.role === 'admin' ? !signIn.adminOf(this.authorization) : signIn.hasExpired(this.viewer);
    if (expired) this.close(CloseCode.Forbidden, 'The credentials have expired');
    return expired;
  }

  /** Closes the socket once HTTP would reject its JWT, as when the signing key has been withdrawn. */
  async verifyAgain(): Promise<void> {
    const { signIn } = this.parts;
    if (this.viewer.role !== 'buyer' || signIn.knownVisitor(this.authorization)) return;
    const viewer = await signIn.verify(this.authorization as string).catch(() => this.viewer);
    if (viewer.role !== 'buyer') this.close(CloseCode.Forbidden, 'The JWT is no longer valid');
  }
}
