import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from 'graphql-ws';
import { WebSocket } from 'ws';
import { signBuyerJwt } from '../../src/cli/rehearsal/buyer-jwt.js';
import type { Dice } from './dice.js';
import type { Ask, PushedOrder, Told } from './history.js';
import { KEYED_OPS } from './history.js';
import type { Market, Stall } from './market.js';
import { DEBIT } from './market.js';

/** A customer does not wait longer than this for a reply before doing something else. */
const PATIENCE_MS = 700;

/** One buyer, who sends each call to whichever node the dice pick. */
export class Customer {
  private readonly orders: { id: string; isHeld: boolean }[] = [];
  private readonly repeatable: Ask[] = [];
  private readonly tokens = new Map<Stall, string>();
  private readonly item: number;
  private keys = 0;

  private constructor(
    private readonly market: Market,
    readonly id: string,
    private readonly jwt: string,
    private readonly dice: Dice,
    item?: number,
  ) {
    this.item = item ?? dice.between(0, 1);
  }

  static async arrive(market: Market, name: string, dice: Dice, item?: number): Promise<Customer> {
    const id = `${market.name}-${name}`;
    await market.fund(id);
    return new Customer(
      market,
      id,
      await signBuyerJwt(market.rig.secrets.FLASHGATE_JWT_SECRET, id),
      dice,
      item,
    );
  }

  async shopWhile(goesOn: () => boolean): Promise<void> {
    const acts: Promise<unknown>[] = [];
    while (goesOn()) {
      acts.push(this.act());
      await Promise.race([acts.at(-1), sleep(PATIENCE_MS)]);
      await sleep(this.dice.between(0, 250));
    }
    await Promise.all(acts);
  }

  /** One try at a unit, joining the line first if there is one. */
  async buy(stall: Stall, quantity = 1): Promise<Told> {
    const saleId = stall.id;
    const lines = [
      {
        itemId: stall.items[this.item % stall.items.length]?.id,
        quantity: stall.kind === 'line' ? 1 : quantity,
      },
    ];
    if (stall.kind === 'line' || !this.tokens.has(stall)) {
      const access = await this.ask('access', saleId, { saleId });
      if (/^(NOT_IN_LINE|TURN_)/.test(access.state ?? ''))
        return this.ask('join', `${this.id} ${saleId}`, { input: { saleId, lines } });
      if (!access.token) return access;
      this.tokens.set(stall, access.token);
    }
    const idempotencyKey = `key-${this.keys++}`;
    const input = { saleId, token: this.tokens.get(stall), lines, idempotencyKey };
    return this.ask('purchase', `${this.id} ${idempotencyKey}`, { input });
  }

  pay(orderId: string): Promise<Told> {
    return this.ask('pay', orderId, { orderId });
  }

  /** Gives up a place, but leaves a turn to run out. True once that is done. */
  async goHome(stall: Stall): Promise<boolean> {
    const { state } = await this.ask('access', stall.id, { saleId: stall.id });
    return state === 'GRANTED' || (state !== undefined && (await this.leave(stall)).state !== undefined);
  }

  private leave({ id: saleId }: Stall): Promise<Told> {
    return this.ask('leave', `${this.id} ${saleId}`, { saleId });
  }

  /** Follows their orders in a sale, through reconnects. Returns what stops it. */
  watch(stall: Stall): () => unknown {
    const socket = createClient({
      url: () => this.dice.pick(this.market.rig.urls).replace('http', 'ws'),
      webSocketImpl: WebSocket,
      connectionParams: { authorization: `Bearer ${this.jwt}` },
      retryAttempts: Number.POSITIVE_INFINITY,
      shouldRetry: () => true,
      retryWait: () => sleep(200),
    });
    let isOver = false;
    const subscribe = (): unknown =>
      socket.subscribe<{ order: PushedOrder }>(
        { query: `subscription { order: orderUpdates(saleId: "${stall.id}") { id version status } }` },
        {
          next: ({ data }) => data && this.market.history.pushes.push(data.order),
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
    const { dice, market } = this;
    const held = this.orders.find(({ isHeld }) => isHeld);
    const roll = dice.between(1, 100);
    if (roll <= 15 && this.repeatable.length > 0) return this.send(dice.pick(this.repeatable));
    if (roll <= 55 && held) {
      held.isHeld = dice.between(0, 3) === 0;
      return roll <= 25 ? this.pay(held.id) : this.ask('cancel', held.id, { orderId: held.id });
    }
    if (roll > 97) return this.leave(market.stalls.find(({ kind }) => kind === 'line') as Stall);
    if (roll > 90) {
      const input = {
        buyerId: this.id,
        currency: 'USD',
        amount: DEBIT,
        idempotencyKey: `key-${this.keys++}`,
      };
      return this.ask('debit', `${this.id} ${input.idempotencyKey}`, { input }, market.adminToken);
    }
    // The wallet sale gives nothing back, so it is visited less, to last through the faults.
    return this.buy(market.stalls[dice.pick([0, 0, 0, 0, 1, 2, 2, 2, 2])] as Stall, dice.pick([1, 1, 2]));
  }

  private ask(op: Ask['op'], subject: string, variables: object, bearer = this.jwt): Promise<Told> {
    const ask = { op, subject, variables, bearer, buyerId: bearer === this.jwt ? this.id : undefined };
    if (KEYED_OPS.includes(op)) this.repeatable.push(ask);
    return this.send(ask);
  }

  private async send(ask: Ask): Promise<Told> {
    const told = await this.market.history.ask(this.dice.pick(this.market.rig.urls), ask);
    if (told.id && !this.orders.some(({ id }) => id === told.id))
      this.orders.push({ id: told.id, isHeld: told.status === 'HELD' });
    return told;
  }
}
