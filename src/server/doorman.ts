import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import type { Entrance } from '../entrance/entrance.js';
import { countRequest } from '../platform/turn.js';
import { BrushOff, type BrushOffRules } from './brush-off.js';
import { Holds } from './holds.js';
import type { Response } from './http-io.js';
import type { Operations } from './operations.js';
import type { Origins } from './origins.js';
import type { PlainPost } from './plain-post.js';
import { paramsOfBody, parseJson } from './request-params.js';
import type { SignIn } from './sign-in.js';

/** Bodies are read before the entrance, so only a few of a visitor's large ones may be arriving at once. */
const SMALL_BODY_BYTES = 4000;
const MAX_LARGE_BODIES = 500;
const PAYING_FIELD = 'payOrder';

/** Applies the entrance to visitors' HTTP requests. */
export class Doorman implements BrushOffRules {
  private readonly brushOffs = new WeakMap<Socket, BrushOff>();
  /** Those that have not stepped in yet. */
  private readonly standingBy = new Set<BrushOff>();
  readonly holds: Holds;
  private largeBodies = 0;

  constructor(
    readonly entrance: Entrance,
    private readonly operations: Operations,
    private readonly signIn: SignIn,
    readonly origins: Origins,
  ) {
    this.holds = new Holds(entrance);
  }

  greet(socket: Socket, isProxy: boolean): void {
    const brushOff = new BrushOff(socket, this, !isProxy);
    this.brushOffs.set(socket, brushOff);
    this.standingBy.add(brushOff);
  }

  /** Must hear of every request that node:http has parsed. */
  note(response: Response): void {
    this.brushOffs.get(response.req.socket)?.note(response);
  }

  /** For a connection that has closed, or stops speaking HTTP. */
  release(socket: Socket): void {
    const brushOff = this.brushOffs.get(socket);
    if (!brushOff) return;
    brushOff.stepAside();
    this.standingBy.delete(brushOff);
    this.brushOffs.delete(socket);
  }

  refuses({ authorization, body }: PlainPost, isStale: boolean): boolean {
    const refuses =
      !this.signIn.adminOf(authorization) && this.passFor(authorization, body, isStale) === 'none';
    if (!isStale) countRequest();
    if (refuses) this.entrance.turnedAway++;
    return refuses;
  }

  hasRoomForBody(request: IncomingMessage): boolean {
    if (Number(request.headers['content-length']) <= SMALL_BODY_BYTES) return true;
    if (this.largeBodies >= MAX_LARGE_BODIES) return false;
    this.largeBodies++;
    request.once('close', () => this.largeBodies--);
    return true;
  }

  /** What a visitor is let in to do. `text` is the body or the query string. */
  passFor(authorization: string | undefined, text: string, isStale = false): 'anything' | 'payment' | 'none' {
    if (!isStale && this.entrance.admits(authorization)) return 'anything';
    return this.entrance.hasRoomForPayment && this.mayBePayment(text) ? 'payment' : 'none';
  }

  turnAway(response: Response): void {
    this.entrance.turnedAway++;
    this.brushOffs.get(response.req.socket)?.refuse(response);
    // Everywhere, since by now more of the flood is waiting to be read than node:http could refuse in time.
    for (const brushOff of this.standingBy) brushOff.stepIn();
    this.standingBy.clear();
  }

  /** A cheap guess. A buyer whom it lets past is still refused by the guard of every other field. */
  private mayBePayment(text: string): boolean {
    if (text.includes(PAYING_FIELD)) return true;
    const params = text.includes('persistedQuery') ? paramsOfBody(parseJson(text)) : undefined;
    const operation = params && this.operations.find(params.source, params.operationName);
    return operation?.document.loc?.source.body.includes(PAYING_FIELD) ?? false;
  }
}
