import { setTimeout as sleep } from 'node:timers/promises';
import { signBuyerJwt } from '../../../src/cli/rehearsal/buyer-jwt.js';
import type { SampleSale } from '../../../src/cli/rehearsal/sample-sale.js';
import { Transport } from '../../../src/cli/rehearsal/transport.js';
import { type ApiOptions, RequestError, request } from '../../../src/client/api.js';
import { type Access, type Order, PURCHASE, type Refusal } from '../../../src/client/documents.js';
import { repeat } from '../driver.js';
import type { Secrets } from '../nodes.js';
import { until } from '../until.js';
import { buyerIdOf } from './audience.js';
import { subscribe } from './subscriber.js';

const CONNECTIONS = 32;
const FIRST_PORT = 10_000;
/** Of those told ALL_HELD, this many in each process stay to try again. */
const MAX_RETRYING_BUYERS = 400;
const CONFIRM = 'mutation ($input: PaymentInput!) { confirmPayment(input: $input) { outcome } }';

export interface WorkerPlan {
  url: string;
  localAddress: string;
  secrets: Secrets;
  sale: SampleSale;
  /** The buyers' numbers. */
  from: number;
  to: number;
}

export interface WorkerReport {
  /** Buyers who have been told something other than WAITING_FOR_START, and when the last of them was. */
  notified: number;
  lastNotifiedAtMs: number;
  tokens: number;
  pushes: number;
  lostSockets: number;
  orderIds: string[];
  /** Of each purchase that became an order. */
  latenciesMs: number[];
}

interface Member {
  index: number;
  jwt: string;
  isNotified: boolean;
  token?: string;
}

/** One process's part of a crowd that is too big for one. */
export class AudienceWorker {
  private readonly members: Member[] = [];
  private readonly transport = new Transport(CONNECTIONS);
  private readonly counts: WorkerReport = {
    notified: 0,
    lastNotifiedAtMs: 0,
    tokens: 0,
    pushes: 0,
    lostSockets: 0,
    orderIds: [],
    latenciesMs: [],
  };
  private buysAtOnce = false;

  constructor(private readonly plan: WorkerPlan) {}

  async gather(): Promise<void> {
    const { from, to, sale, secrets } = this.plan;
    const admit = async (n: number): Promise<void> => {
      const jwt = await signBuyerJwt(secrets.FLASHGATE_JWT_SECRET, buyerIdOf(sale.id, from + n));
      const member = { index: from + n, jwt, isNotified: false };
      this.members.push(member);
      // The port is chosen here, because the kernel gets slower and slower at finding a free one.
      for (let port = FIRST_PORT + n; !(await this.subscribe(member, port)); port = 0)
        await sleep(1000 + 2000 * Math.random());
    };
    await repeat((n) => n < to - from, admit, 50);
  }

  report(): WorkerReport {
    return this.counts;
  }

  /** From now on, whoever is sent a token orders with it. */
  buyInTurn(): void {
    this.buysAtOnce = true;
  }

  /** Everyone tries once. Three winners in four pay, and some losers retry until the unpaid units are released. */
  async rush(): Promise<void> {
    const retrying: Promise<unknown>[] = [];
    const buyAndPay = async (member: Member, pays: boolean): Promise<string | undefined> => {
      const result = await this.buy(member);
      if (result.__typename === 'Refusal') return result.code;
      const input = {
        orderId: result.id,
        reference: result.id,
        amount: result.total,
        currency: result.currency,
      };
      if (pays)
        await until('the payment is confirmed', () =>
          request(this.api(this.plan.secrets.FLASHGATE_ADMIN_TOKEN), CONFIRM, { input }),
        );
    };
    const retry = async (member: Member): Promise<void> => {
      do await sleep(1000 + 1000 * Math.random());
      while ((await buyAndPay(member, true)) === 'ALL_HELD');
    };
    const tryOnce = async (n: number): Promise<void> => {
      const member = this.members[n] as Member;
      const code = await buyAndPay(member, Math.floor(member.index / this.plan.sale.items.length) % 4 > 0);
      if (code === 'ALL_HELD' && retrying.length < MAX_RETRYING_BUYERS) retrying.push(retry(member));
    };
    await repeat((n) => n < this.members.length, tryOnce, CONNECTIONS);
    await Promise.all(retrying);
  }

  private api(bearer: string): ApiOptions {
    return { url: this.plan.url, bearer: () => bearer, post: this.transport.post };
  }

  private async buy({ index, jwt, token }: Member): Promise<Order | Refusal> {
    const { id: saleId, items } = this.plan.sale;
    const input = {
      saleId,
      token,
      lines: [{ itemId: items[index % items.length]?.id }],
      idempotencyKey: 'only-order',
    };
    for (;;) {
      const sentAtMs = performance.now();
      const result = await request<{ result: Order | Refusal }>(this.api(jwt), PURCHASE, { input }).then(
        (data) => data.result,
        (error: unknown) =>
          error instanceof RequestError && error.isPassing ? undefined : Promise.reject(error),
      );
      if (result?.__typename === 'Order') {
        this.counts.orderIds.push(result.id);
        this.counts.latenciesMs.push(performance.now() - sentAtMs);
        return result;
      }
      if (result && !result.retryAfterMs) return result;
      await sleep(result?.retryAfterMs ?? 1000);
    }
  }

  private subscribe(member: Member, localPort: number): Promise<unknown> {
    const { url, localAddress, sale } = this.plan;
    const onAccess = (access: Access): void => this.receive(member, access);
    return subscribe(
      { url, saleId: sale.id, jwt: member.jwt, onAccess, onLost: () => this.counts.lostSockets++ },
      { localAddress, localPort },
    );
  }

  private receive(member: Member, { state, token }: Access): void {
    const { counts } = this;
    counts.pushes++;
    if (!member.isNotified && state !== 'WAITING_FOR_START') {
      member.isNotified = true;
      counts.notified++;
      counts.lastNotifiedAtMs = Date.now();
    }
    if (!token || member.token) return;
    member.token = token;
    counts.tokens++;
    if (this.buysAtOnce) void this.buy(member);
  }
}
