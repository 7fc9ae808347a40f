import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from 'graphql-ws';
import { WebSocket } from 'ws';
import { signBuyerJwt } from '../../src/cli/rehearsal/buyer-jwt.js';
import type { ApiRequest, PushedOrder, Reply } from './history.js';
import { KEYED_OPS } from './history.js';
import type { SeededRandom } from './seeded-random.js';
import type { Shop, ShopSale } from './shop.js';
import { DEBIT } from './shop.js';

/** A buyer waits at most this long for a reply before their next action. */
const MAX_WAIT_MS = 700;

/** One buyer, who sends each call to a random node, over HTTP or on a socket. */
export class Buyer {
  private readonly orders: { id: string; isHeld: boolean }[] = [];
  private readonly repeatable: ApiRequest[] = [];
  private readonly tokens = new Map<ShopSale, string>();
  private readonly item: number;
  private keys = 0;

  private constructor(
    private readonly shop: Shop,
    readonly id: string,
    private readonly jwt: string,
    private readonly random: SeededRandom,
    item?: number,
  ) {
    this.item = item ?? random.between(0, 1);
  }

  static async create(shop: Shop, name: string, random: SeededRandom, item?: number): Promise<Buyer> {
    const id = `${shop.name}-${name}`;
    await shop.fund(id);
    return new Buyer(shop, id, await signBuyerJwt(shop.rig.secrets.FLASHGATE_JWT_SECRET, id), random, item);
  }

  async shopWhile(shouldContinue: () => boolean): Promise<void> {
    const acts: Promise<unknown>[] = [];
    while (shouldContinue()) {
      acts.push(this.act());
      await Promise.race([acts.at(-1), sleep(MAX_WAIT_MS)]);
      await sleep(this.random.between(0, 250));
    }
    await Promise.all(acts);
  }

  /** One attempt to buy. In a sale with a fair line, the buyer joins it first. */
  async buy(sale: ShopSale, quantity = 1): Promise<Reply> {
    const saleId = sale.id;
    const lines = [
      {
        itemId: sale.items[this.item % sale.items.length]?.id,
        quantity: sale.kind === 'fairLine' ? 1 : quantity,
      },
    ];
    if (sale.kind === 'fairLine' || !this.tokens.has(sale)) {
      const access = await this.ask('access', saleId, { saleId });
      if (/^(NOT_IN_LINE|TURN_)/.test(access.state ?? ''))
        return this.ask('join', `${this.id} ${saleId}`, { input: { saleId, lines } });
      if (!access.token) return access;
      this.tokens.set(sale, access.token);
    }
    const idempotencyKey = `key-${this.keys++}`;
    const input = { saleId, token: this.tokens.get(sale), lines, idempotencyKey };
    return this.ask('purchase', `${this.id} ${idempotencyKey}`, { input });
  }

  pay(orderId: string): Promise<Reply> {
    return this.ask('pay', orderId, { orderId });
  }

  /** Leaves the fair line, unless the buyer has a turn, which is left to expire. Returns true when that is done. */
  async leaveUnlessGranted(sale: ShopSale): Promise<boolean> {
    const { state } = await this.ask('access', sale.id, { saleId: sale.id });
    return state === 'GRANTED' || (state !== undefined && (await this.leave(sale)).state !== undefined);
  }

  private leave({ id: saleId }: ShopSale): Promise<Reply> {
    return this.ask('leave', `${this.id} ${saleId}`, { saleId });
  }

  /** Subscribes to the buyer's orders in a sale, and reconnects as needed. Returns a function that stops it. */
  watch(sale: ShopSale): () => unknown {
    const socket = createClient({
      url: () => this.random.pick(this.shop.rig.urls).replace('http', 'ws'),
      webSocketImpl: WebSocket,
      connectionParams: { authorization: `Bearer ${this.jwt}` },
      retryAttempts: Number.POSITIVE_INFINITY,
      shouldRetry: () => true,
      retryWait: () => sleep(200),
    });
    let isOver = false;
    const subscribe = (): unknown =>
      socket.subscribe<{ order: PushedOrder }>(
        { query: `subscription { order: orderUpdates(saleId: "${sale.id}") { id version status } }` },
        {
          next: ({ data }) => data && this.shop.history.pushes.push(data.order),
          error: () => sleep(400).then(() => isOver || subscribe()),
          complete: () => {},
        },
      );
    subscribe();
    return () => {
      isOver = true;
      return Promise.resolve(socket.dispose()).catch(() => {});
    };
  }

  private act(): Promise<unknown> {
    const { random, shop } = this;
    const held = this.orders.find(({ isHeld }) => isHeld);
    const roll = random.between(1, 100);
    if (roll <= 15 && this.repeatable.length > 0) return this.send(random.pick(this.repeatable));
    if (roll <= 55 && held) {
      held.isHeld = random.between(0, 3) === 0;
      return roll <= 25 ? this.pay(held.id) : this.ask('cancel', held.id, { orderId: held.id });
    }
    if (roll > 97) return this.leave(shop.sales.find(({ kind }) => kind === 'fairLine') as ShopSale);
    if (roll > 90) {
      const input = {
        buyerId: this.id,
        currency: 'USD',
        amount: DEBIT,
        idempotencyKey: `key-${this.keys++}`,
      };
      return this.ask('debit', `${this.id} ${input.idempotencyKey}`, { input }, shop.adminToken);
    }
    // The wallet sale never releases units, so it is picked less often, to keep some stock until the faults end.
    return this.buy(shop.sales[random.pick([0, 0, 0, 0, 1, 2, 2, 2, 2])] as ShopSale, random.pick([1, 1, 2]));
  }

  private ask(op: ApiRequest['op'], subject: string, variables: object, bearer = this.jwt): Promise<Reply> {
    const ask = { op, subject, variables, bearer, buyerId: bearer === this.jwt ? this.id : undefined };
    if (KEYED_OPS.includes(op)) this.repeatable.push(ask);
    return this.send(ask);
  }

  private async send(ask: ApiRequest): Promise<Reply> {
    const { shop, random } = this;
    const reply = await shop.history.ask(random.pick(shop.rig.urls), ask, random.pick(['http', 'socket']));
    if (reply.id && !this.orders.some(({ id }) => id === reply.id))
      this.orders.push({ id: reply.id, isHeld: reply.status === 'HELD' });
    return reply;
  }
}
