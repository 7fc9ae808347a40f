import { setTimeout as delay } from 'node:timers/promises';
import type { ApiOptions } from '../../client/api.js';
import type { Order } from '../../client/documents.js';
import type { PurchaseRequest } from '../../client/purchase-request.js';
import { signBuyerJwt } from '../rehearsal/buyer-jwt.js';
import { Crowd } from '../rehearsal/crowd.js';
import {
  confirmSamplePayment,
  createSampleSale,
  type SampleSale,
  sampleWish,
} from '../rehearsal/sample-sale.js';

const BUYERS = 600;
const UNITS = 240;
const OPENS_IN_MS = 5000;
const LASTS_MS = 900_000;
/** Long enough for the buyers to see unpaid orders expire. */
const CROWD_STAYS_MS = 90_000;
const PAYS_WITHIN_MS = 15_000;

/** One buyer in eight gets their first answer wrong. */
function wishOf(sale: SampleSale, buyerIndex: number): PurchaseRequest {
  const wish = sampleWish(sale, buyerIndex);
  let wrongAnswers = buyerIndex % 8 === 0 ? 1 : 0;
  return { ...wish, solve: (...asked) => (wrongAnswers-- > 0 ? 'no idea' : (wish.solve?.(...asked) ?? '')) };
}

/** A simulated rush to watch in the console. Starting a new one stops the previous one. */
export class DemoRush {
  private creating?: Promise<string>;
  private current = new AbortController();

  constructor(
    private readonly admin: ApiOptions,
    private readonly jwtSecret: string,
  ) {}

  /** Creates a sale, starts a crowd of buyers for it, and returns the sale's id. */
  start(): Promise<string> {
    this.creating ??= this.create().finally(() => {
      this.creating = undefined;
    });
    return this.creating;
  }

  stop(): void {
    this.current.abort();
  }

  private async create(): Promise<string> {
    this.stop();
    this.current = new AbortController();
    const { signal } = this.current;
    const startsAt = new Date(Date.now() + OPENS_IN_MS);
    const settings = {
      title: `Simulated rush at ${startsAt.toTimeString().slice(0, 8)}`,
      startsAt,
      endsAt: new Date(startsAt.getTime() + LASTS_MS),
      holdSeconds: 25,
      minAnswerMs: 1000,
      answerSpreadMs: 20_000,
    };
    const sale = await createSampleSale(this.admin, { units: UNITS, sizes: 4, settings });
    this.run(sale, signal).catch((error: Error) => signal.aborted || console.log(error.message));
    return sale.id;
  }

  private async run(sale: SampleSale, signal: AbortSignal): Promise<void> {
    const crowd = new Crowd({
      urls: [this.admin.url],
      saleId: sale.id,
      size: BUYERS,
      signJwt: (buyerId) => signBuyerJwt(this.jwtSecret, buyerId),
      connections: 32,
      wishOf: (index) => wishOf(sale, index),
      // One buyer in five never pays, and a failed payment is not retried. Those orders expire.
      onOrder: (order, index) => index % 5 !== 0 && this.pay(order, signal).catch(() => {}),
    });
    try {
      const shopping = crowd.gather().then(() => crowd.rush());
      await Promise.all([shopping, delay(CROWD_STAYS_MS, undefined, { signal })]);
    } finally {
      await crowd.disperse();
    }
  }

  private async pay(order: Order, signal: AbortSignal): Promise<void> {
    await delay(Math.random() * PAYS_WITHIN_MS);
    signal.throwIfAborted();
    await confirmSamplePayment(this.admin, order);
  }
}
