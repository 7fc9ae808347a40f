import type { IncomingMessage } from 'node:http';
import type { Entrance } from '../entrance/entrance.js';
import { countRequest } from '../platform/turn.js';
import { BrushOff } from './brush-off.js';
import { type Response, sendUnavailable } from './http-io.js';
import type { Operations } from './operations.js';
import type { Origins } from './origins.js';
import { paramsOfBody, parseJson } from './request-params.js';
import type { SignIn } from './sign-in.js';

/** Bodies are read before the entrance, so only a few of a visitor's large ones may be arriving at once. */
const SMALL_BODY_BYTES = 4000;
const MAX_LARGE_BODIES = 500;
const PAYING_FIELD = 'payOrder';

/** Applies the entrance to visitors' HTTP requests. */
export class Doorman {
  readonly brushOff: BrushOff;
  private largeBodies = 0;

  constructor(
    private readonly entrance: Entrance,
    private readonly operations: Operations,
    signIn: SignIn,
    origins: Origins,
  ) {
    this.brushOff = new BrushOff(origins, (authorization, body) => {
      const refuses = !signIn.adminOf(authorization) && this.passFor(authorization, body) === 'none';
      countRequest();
      if (refuses) entrance.turnedAway++;
      return refuses;
    });
  }

  hasRoomForBody(request: IncomingMessage): boolean {
    if (Number(request.headers['content-length']) <= SMALL_BODY_BYTES) return true;
    if (this.largeBodies >= MAX_LARGE_BODIES) return false;
    this.largeBodies++;
    request.once('close', () => this.largeBodies--);
    return true;
  }

  /** What a visitor is let in to do. `text` is the body or the query string. */
  passFor(authorization: string | undefined, text: string): 'anything' | 'payment' | 'none' {
    if (this.entrance.admits(authorization)) return 'anything';
    return this.entrance.hasRoomForPayment && this.mayBePayment(text) ? 'payment' : 'none';
  }

  turnAway(response: Response): void {
    this.entrance.turnedAway++;
    sendUnavailable(response);
    this.brushOff.watch(response.req.socket);
  }

  /** A cheap guess. A buyer whom it lets past is still refused by the guard of every other field. */
  private mayBePayment(text: string): boolean {
    if (text.includes(PAYING_FIELD)) return true;
    const params = text.includes('persistedQuery') ? paramsOfBody(parseJson(text)) : undefined;
    const operation = params && this.operations.find(params.source, params.operationName);
    return operation?.document.loc?.source.body.includes(PAYING_FIELD) ?? false;
  }
}
