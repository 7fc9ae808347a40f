import { signBuyerJwt } from '../../src/cli/rehearsal/buyer-jwt.js';
import { createSampleSale, type SampleSale } from '../../src/cli/rehearsal/sample-sale.js';
import { Tally } from '../../src/cli/rehearsal/tally.js';
import { Transport } from '../../src/cli/rehearsal/transport.js';
import { request } from '../../src/client/api.js';
import { type Access, type Order, POLL_ACCESS, PURCHASE, type Refusal } from '../../src/client/documents.js';
import type { Stage } from './scenario.js';

const CONNECTIONS = 128;
const HOUR_MS = 3_600_000;

/** Runs `step` for 0, 1, 2 and so on, `concurrency` at a time, while `shouldContinue` is true. Times each step. */
export async function repeat(
  shouldContinue: (index: number) => boolean,
  step: (index: number) => Promise<unknown>,
  concurrency = CONNECTIONS,
): Promise<Tally> {
  const tally = new Tally();
  let next = 0;
  const worker = async (): Promise<void> => {
    while (shouldContinue(next)) {
      const sentAtMs = performance.now();
      await step(next++);
      tally.record(sentAtMs, performance.now());
    }
  };
  await Promise.all(Array.from({ length: concurrency }, worker));
  return tally;
}

export interface Shopper {
  id: string;
  jwt: string;
  token: string;
}

/** Plain HTTP calls with no sockets and no retries. A refusal is a failure, so only work that was done is counted. */
export class Driver {
  private readonly transport = new Transport(CONNECTIONS);
  private calls = 0;

  constructor(private readonly stage: Stage) {
    stage.onStop(() => this.transport.close());
  }

  /** Runs an operation with one root field, on the servers round-robin. */
  async call<Result>(
    query: string,
    variables: object,
    bearer = this.stage.env.FLASHGATE_ADMIN_TOKEN,
  ): Promise<Result> {
    const url = this.stage.urls[this.calls++ % this.stage.urls.length] as string;
    const data = await request<object>(
      { url, bearer: () => bearer, post: this.transport.post },
      query,
      variables,
    );
    const result = Object.values(data)[0] as Result & Partial<Refusal>;
    if (result.code) throw new Error(`Refused with ${result.code}: ${query}`);
    return result;
  }

  /** For a request that is more than a query and its variables. Gives the reply as it came. */
  async post(body: object, bearer: string): Promise<string> {
    const headers = { 'content-type': 'application/json', authorization: `Bearer ${bearer}` };
    return (await this.transport.post(this.stage.admin.url, headers, JSON.stringify(body))).text;
  }

  openSale(units: number, settings: object): Promise<SampleSale> {
    return this.scheduleSale(units, 1, {
      startsAt: new Date(Date.now() - 1000),
      limitPerBuyer: 1000,
      ...settings,
    });
  }

  /** A sale that waits for `start`. */
  scheduleSale(units: number, sizes: number, settings: object): Promise<SampleSale> {
    const window = { startsAt: new Date(Date.now() + HOUR_MS), endsAt: new Date(Date.now() + 2 * HOUR_MS) };
    return createSampleSale(this.stage.admin, {
      units,
      sizes,
      settings: { ...window, challenge: 'NONE', ...settings },
    });
  }

  /** Makes the sale open after a countdown, and returns that time. */
  async start({ id }: SampleSale, countdownMs = 1000): Promise<number> {
    const startsAt = new Date(Date.now() + countdownMs);
    await this.call(
      'mutation ($id: ID!, $input: SaleChanges!) { updateSale(saleId: $id, input: $input) { id } }',
      { id, input: { startsAt } },
    );
    return startsAt.getTime();
  }

  async shoppers(sale: SampleSale, count: number): Promise<Shopper[]> {
    const shoppers: Shopper[] = [];
    await repeat(
      (index) => index < count,
      async (index) => {
        const id = `shopper-${index}`;
        const jwt = await signBuyerJwt(this.stage.env.FLASHGATE_JWT_SECRET, id);
        const { token } = await this.call<Access>(POLL_ACCESS, { saleId: sale.id }, jwt);
        shoppers[index] = { id, jwt, token: token as string };
      },
    );
    return shoppers;
  }

  /** Makes the `index`th purchase. Shoppers are used round-robin. */
  purchase(sale: SampleSale, shoppers: Shopper[], index: number): Promise<Order> {
    const { jwt, token } = shoppers[index % shoppers.length] as Shopper;
    const input = {
      saleId: sale.id,
      token,
      lines: [{ itemId: sale.items[0]?.id }],
      idempotencyKey: `order-${index}`,
    };
    return this.call<Order>(PURCHASE, { input }, jwt);
  }
}
