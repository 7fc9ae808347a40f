import type { Viewer } from '../../api/context.js';
import type { Refusal } from '../../api/refusal.js';
import type { Operation } from '../graphql/operations.js';
import type { Caller } from './budgets.js';
import type { Entrance, Priority } from './entrance.js';
import type { Holders } from './holders.js';
import { Meter, Pool, tooBusy } from './meter.js';

/** A larger request may take long to parse, whoever sends it. */
export const SMALL_REQUEST_BYTES = 4000;
/** Room for a purchase with the answer of a hosted captcha, which can be long. */
export const PURCHASE_BYTES = 16_000;
/** A larger request with a new document may take long to validate. */
const SMALL_NEW_REQUEST_BYTES = 1500;

/** Cheap guesses from the text. If a buyer is admitted only to pay, the guard still refuses every other field. */
const PAYS = /payOrder/;
const BUYS = /\b(?:purchase|requestChallenge|joinLine)\b/;

/** Decides what work a node takes on, over HTTP and sockets alike. */
export class LoadShedder {
  private readonly routinePool = new Pool(true);
  private readonly unusualPool = new Pool(false);

  constructor(
    private readonly entrance: Entrance,
    private readonly holders: Holders,
  ) {}

  /** A meter for routine work other than operations: sockets and sign-ins. */
  routineMeter(caller: Caller): Meter {
    return new Meter(caller, this.routinePool, this.entrance, false);
  }

  /** For a request of this many bytes. `operation` is what it runs, if that is known. */
  operationMeter(caller: Caller, bytes: number, operation: Operation | undefined): Meter {
    if (operation?.isEstablished)
      return new Meter(caller, this.routinePool, this.entrance, bytes > PURCHASE_BYTES);
    const smallBytes = operation ? SMALL_REQUEST_BYTES : SMALL_NEW_REQUEST_BYTES;
    return new Meter(caller, this.unusualPool, this.entrance, bytes > smallBytes);
  }

  /** For a query, a mutation or a new socket. `text` is the request, and `operation` what it runs, if that is known. */
  admit(viewer: Viewer, meter: Meter, text = '', operation?: Operation): Refusal | undefined {
    if (viewer.role === 'admin') return undefined;
    const refusal = meter.check();
    if (refusal) return refusal;
    const { entrance, holders } = this;
    const buyerId = viewer.role === 'buyer' ? viewer.buyerId : undefined;
    const isOpen = entrance.isOpenTo(buyerId);
    if (isOpen && entrance.hasRoomFor('heavy')) return undefined;

    // An abusive account can also get a token or an order, so neither raises a heavy caller's priority.
    const isHeavy = meter.caller.isHeavyAt(performance.now());
    const hasRoomFor = (priority: Priority): boolean => entrance.hasRoomFor(isHeavy ? 'heavy' : priority);
    if (!buyerId) return isOpen && hasRoomFor('visitor') ? undefined : tooBusy();
    const source = operation?.source ?? text;
    if (isOpen && hasRoomFor(BUYS.test(source) ? 'purchase' : 'buyer')) return undefined;
    if (holders.has(buyerId) && hasRoomFor('holder')) return undefined;
    meter.mayOnlyPay = PAYS.test(source) && hasRoomFor('payer');
    return meter.mayOnlyPay ? undefined : tooBusy();
  }
}
