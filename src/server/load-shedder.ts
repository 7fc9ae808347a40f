import type { IncomingMessage } from 'node:http';
import type { Viewer } from '../api/context.js';
import type { Entrance } from '../entrance/entrance.js';
import type { Holders } from '../entrance/holders.js';
import type { Operations } from './operations.js';
import { paramsOfBody, parseJson } from './request-params.js';

/** Bodies are read before the entrance, so only a few of a visitor's large ones may be arriving at once. */
const SMALL_BODY_BYTES = 4000;
const MAX_LARGE_BODIES = 500;
const PAYING_FIELD = 'payOrder';

/** Decides which requests and sockets a node takes on. */
export class LoadShedder {
  private largeBodies = 0;

  constructor(
    private readonly entrance: Entrance,
    private readonly holders: Holders,
    private readonly operations: Operations,
  ) {}

  hasRoomForBody(request: IncomingMessage): boolean {
    if (Number(request.headers['content-length']) <= SMALL_BODY_BYTES) return true;
    if (this.largeBodies >= MAX_LARGE_BODIES) return false;
    this.largeBodies++;
    request.once('close', () => this.largeBodies--);
    return true;
  }

  /** What a caller is let in to do. `text` is the body or the query string. */
  passFor(viewer: Viewer, text: string): 'anything' | 'payment' | 'none' {
    const { entrance, holders } = this;
    const buyerId = viewer.role === 'buyer' ? viewer.buyerId : undefined;
    if (viewer.role === 'admin' || (entrance.hasRoomFor('buyer') && entrance.isOpenTo(buyerId)))
      return 'anything';
    if (!buyerId) return 'none';
    if (holders.has(buyerId) && entrance.hasRoomFor('holder')) return 'anything';
    return entrance.hasRoomFor('payer') && this.mayBePayment(text) ? 'payment' : 'none';
  }

  /** A cheap guess. A buyer whom it lets past is still refused by the guard of every other field. */
  private mayBePayment(text: string): boolean {
    if (text.includes(PAYING_FIELD)) return true;
    const params = text.includes('persistedQuery') ? paramsOfBody(parseJson(text)) : undefined;
    const operation = params && this.operations.find(params.source, params.operationName);
    return operation?.document.loc?.source.body.includes(PAYING_FIELD) ?? false;
  }
}
