import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { signBuyerJwt } from '../../../src/cli/rehearsal/buyer-jwt.js';
import { type SampleSale, sampleWish } from '../../../src/cli/rehearsal/sample-sale.js';
import { Tally } from '../../../src/cli/rehearsal/tally.js';
import { type ApiOptions, httpRunner, request } from '../../../src/client/api.js';
import { type Access, type Order, PAY_ORDER, POLL_ACCESS } from '../../../src/client/documents.js';
import { SaleClient } from '../../../src/client/index.js';
import { isRefusal, mutate } from '../../../src/client/refusals.js';
import { Driver, repeat } from '../../support/driver.js';
import { agentFrom, loopbackAddress, type Nginx, postThrough, webSocketFrom } from '../../support/nginx.js';
import { queryOnce } from '../../support/nodes.js';
import type { Stage } from '../../support/scenario.js';
import type { Targets } from './floods.js';
import type { Identity } from './source.js';

/** A buyer who has waited this long for an order counts as having none. */
const PATIENCE_MS = 10_000;
const UNITS = 1_000_000;
const LISTED_SALES = 100;
const TICKETS = 6000;
/** Within the rate limit. */
const PAST_ORDERS = 25;
const PAST_CREDITS = 200;

const CREDIT = 'mutation ($input: WalletChangeInput!) { creditWallet(input: $input) { __typename } }';
const CONFIRM = 'mutation ($input: PaymentInput!) { confirmPayment(input: $input) { outcome } }';

type Account = Identity & { id: string };

export interface Takings {
  /** From opening the page to the order. */
  orders: Tally;
  /** At the first try. */
  payments: number;
  /** Why the others failed. */
  failures: Set<string>;
}

async function payFromWallet(buyer: ApiOptions, { id: orderId }: Order): Promise<void> {
  const result = await mutate(httpRunner(buyer), PAY_ORDER, { orderId });
  if (isRefusal(result)) throw new Error(result.message);
}

/** A shop's sales, and the ordinary buyers who come to them through nginx. */
export class Shop {
  readonly orderIds: string[] = [];
  private accounts = 0;

  private constructor(
    private readonly stage: Stage,
    private readonly nginx: Nginx,
    private readonly driver: Driver,
    private readonly sale: SampleSale,
    private readonly pastSale: SampleSale,
    readonly targets: Targets,
  ) {}

  static async open(stage: Stage, nginx: Nginx): Promise<Shop> {
    const driver = new Driver(stage);
    const open = (settings: object): Promise<SampleSale> =>
      driver.scheduleSale(UNITS, 10, { startsAt: new Date(Date.now() - 1000), ...settings });
    const sale = await open({ challenge: 'QUIZ', minAnswerMs: 0, answerSpreadMs: 0 });
    const captchaSale = await open({ challenge: 'CAPTCHA' });
    const lineSale = await open({ admission: 'FAIR_LINE' });
    await queryOnce(
      stage.env.DATABASE_URL,
      `INSERT INTO line_entries (ticket, sale_id, buyer_id, version, state, lines, lot, place, joined_at, turn)
       SELECT gen_random_uuid(), $1, n, 0, 'LEFT', '[]', md5(n::text), md5(n::text), now(), 0 FROM generate_series(1, $2) n`,
      [lineSale.id, TICKETS],
    );
    await repeat(
      (index) => index < LISTED_SALES,
      () => driver.scheduleSale(10, 10, {}),
      4,
    );
    const pastSale = await driver.openSale(UNITS, {});
    return new Shop(stage, nginx, driver, sale, pastSale, {
      saleId: sale.id,
      itemId: sale.items[0]?.id as string,
      captchaSaleId: captchaSale.id,
      lineSaleId: lineSale.id,
      lineItemId: lineSale.items[0]?.id as string,
      pastSaleId: pastSale.id,
    });
  }

  /** Each at an address of its own, and with its budgets untouched. */
  newAccounts(count: number): Promise<Account[]> {
    return Promise.all(
      Array.from({ length: count }, async () => {
        const [id, address] = [`account-${this.accounts}`, loopbackAddress(this.accounts++)];
        return { id, address, jwt: await signBuyerJwt(this.stage.env.FLASHGATE_JWT_SECRET, id) };
      }),
    );
  }

  async giveHistory(account: Account): Promise<void> {
    const { driver, pastSale } = this;
    const { token } = await driver.call<Access>(POLL_ACCESS, { saleId: pastSale.id }, account.jwt);
    const shoppers = [{ ...account, token: token as string }];
    await repeat(
      (index) => index < PAST_ORDERS,
      (index) => driver.purchase(pastSale, shoppers, index),
      1,
    );
    await repeat(
      (index) => index < PAST_CREDITS,
      () => this.credit(account),
      8,
    );
  }

  credit({ id: buyerId }: Account): Promise<unknown> {
    const input = { buyerId, currency: 'USD', amount: 100_000, idempotencyKey: randomUUID() };
    return this.driver.call(CREDIT, { input });
  }

  /** The buyers arrive evenly over `seconds`. Every other one pays from their wallet, and the rest at the shop's checkout. */
  async serve(buyers: Account[], seconds: number): Promise<Takings> {
    const takings = { orders: new Tally(), payments: 0, failures: new Set<string>() };
    await Promise.all(
      buyers.map(async (buyer, index) => {
        await sleep((1000 * seconds * index) / buyers.length);
        await this.visit(buyer, index, takings).catch((error: Error) => takings.failures.add(error.message));
      }),
    );
    return takings;
  }

  private async visit({ address, jwt }: Account, index: number, takings: Takings): Promise<void> {
    const { nginx, sale } = this;
    const [agent, startMs] = [agentFrom(nginx, address), performance.now()];
    const options = { url: nginx.url, bearer: () => jwt, post: postThrough(agent) };
    const client = new SaleClient({
      ...options,
      saleId: sale.id,
      webSocketImpl: webSocketFrom(nginx, address),
    });
    try {
      const order = await client.buy({
        ...sampleWish(sale, index),
        signal: AbortSignal.timeout(PATIENCE_MS),
      });
      if (isRefusal(order)) throw new Error(order.message);
      this.orderIds.push(order.id);
      if (performance.now() > startMs + PATIENCE_MS) throw new Error('The order came too late.');
      takings.orders.record(startMs, performance.now());
      await (index % 2 ? this.confirm(order) : payFromWallet(options, order));
      takings.payments++;
    } finally {
      client.close();
      await agent.close();
    }
  }

  private async confirm({ id: orderId, total: amount, currency }: Order): Promise<void> {
    const { confirmPayment } = await request<{ confirmPayment: { outcome: string } }>(
      { ...this.stage.admin, url: this.nginx.url },
      CONFIRM,
      { input: { orderId, amount, currency, reference: orderId } },
    );
    if (confirmPayment.outcome !== 'APPLIED') throw new Error(`The payment is ${confirmPayment.outcome}.`);
  }
}
