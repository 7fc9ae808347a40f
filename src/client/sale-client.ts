import { type Operation, type Post, RequestError } from './api.js';
import { Buyer, type BuyerOptions } from './buyer.js';
import { Connection } from './connection.js';
import {
  type Access,
  type AddressInput,
  BALANCE,
  CANCEL_ORDER,
  type Order,
  type OrderDetails,
  PAY_ORDER,
  type Refusal,
  type Sale,
  SET_ORDER_ADDRESS,
} from './documents.js';
import { Feed } from './feed.js';
import { Observable } from './observable.js';
import { pollAtStart } from './poll-at-start.js';
import { type KeyValueStore, keyAfter, PurchaseMemory } from './purchase-memory.js';
import type { Choice, Hooks } from './purchase-request.js';
import { isRefusal, keepTrying, mutate } from './refusals.js';
import { ordersSource, saleSource } from './sale-feeds.js';
import { mergeOrders, type SaleState, shortageOf, stands } from './sale-state.js';
import { ServerClock } from './server-clock.js';

export interface SaleClientOptions {
  /** The absolute URL of the `/graphql` endpoint. */
  url: string;
  saleId: string;
  /** Returns the buyer's JWT. Called for each request, so it can renew it. Omit it for a visitor who only watches. */
  bearer?: () => string | Promise<string>;
  /** In place of `localStorage`. */
  storage?: KeyValueStore;
  /** For runtimes with no global WebSocket. */
  webSocketImpl?: unknown;
  /** In place of `fetch`, for the buyer's own calls over HTTP. */
  post?: Post;
  /** Sends the buyer's calls over HTTP, even while the socket is open. */
  httpOnly?: boolean;
}

/** One sale as one visitor sees it: observable state, the server's clock, and all that a buyer can do. */
export class SaleClient extends Observable<SaleState> {
  readonly clock = new ServerClock();
  /** The outcome of a purchase that a reload interrupted, if there was one. The client completes it automatically. */
  readonly resumed?: Promise<Order | Refusal>;
  private readonly options: BuyerOptions;
  private readonly connection: Connection;
  private readonly memory: PurchaseMemory;
  private readonly closing = new AbortController();
  private readonly saleFeed;
  private readonly ordersFeed;
  private readonly buyer?: Buyer;
  private purchase?: Promise<Order | Refusal>;
  private balanceReads = 0;
  private stopCountdown?: () => void;

  constructor(options: SaleClientOptions) {
    super({ orders: [], connection: 'CONNECTING' });
    if (!/^https?:\/\//.test(options.url)) throw new TypeError('url must start with https:// or http://.');
    this.memory = new PurchaseMemory(options.saleId, options.storage);
    this.options = {
      ...options,
      bearer: options.bearer ?? (() => ''),
      onUnsettled: (input) => {
        this.memory.unsettled = input;
      },
    };
    this.connection = new Connection(this.options);
    this.saleFeed = new Feed(this.connection, {
      ...saleSource(this.options, this.clock),
      onValue: (sale) => this.takeSale(sale),
      onPolled: () => this.update({ connection: this.connectionState() }),
      onFailure: (error) => this.update({ error }),
    });
    this.saleFeed.poll();
    if (!options.bearer) return;

    const onFailure = (error: Error): void => this.update({ error: this.current.error ?? error });
    const buyer = new Buyer(this.options, this.connection);
    this.buyer = buyer;
    buyer.access.subscribe((access) => {
      if (buyer.access.failure) onFailure(buyer.access.failure);
      else this.update({ access });
    });
    this.ordersFeed = new Feed(this.connection, {
      ...ordersSource(this.options.saleId, this.connection),
      onValue: (orders) => this.takeOrders(orders),
      onFailure,
    });
    const { unsettled } = this.memory;
    if (!unsettled) return;
    this.resumed = this.place({}, async (hooks) => {
      const result = await buyer.resume(unsettled, hooks);
      this.noteResult(unsettled.idempotencyKey, result);
      return result;
    });
    this.resumed.catch((error: unknown) => {
      if (error instanceof RequestError && error.code === 'BAD_USER_INPUT') this.memory.unsettled = undefined;
    });
  }

  /** Waits for the start and places one order. A call during a purchase returns that purchase's promise. */
  buy(choice: Choice): Promise<Order | Refusal> {
    if (this.purchase) return this.purchase;
    const firstKey = this.memory.nextKey;
    const saleBefore = this.current.sale;
    return this.place(choice, async ({ signal, onProgress }) => {
      let lostReply = false;
      const hooks: Hooks = {
        signal,
        onProgress(progress) {
          lostReply ||= progress.step === 'WAITING' && progress.cause === 'OUTCOME_UNKNOWN';
          onProgress?.(progress);
        },
      };
      // Try the keys in order, so that an existing held or paid order is found and not duplicated.
      for (let key = firstKey; ; key = keyAfter(key)) {
        const knownShortage = (): ReturnType<typeof shortageOf> => {
          const { sale } = this.current;
          // The sale as it was before this call may be older than the buyer's own cancellation.
          const isFresh = sale && saleBefore && sale !== saleBefore && this.saleFeed.isLive;
          return isFresh && !this.orderWith(key) ? shortageOf(sale, choice.lines) : undefined;
        };
        const request = { ...this.asNeeded(choice), ...hooks, idempotencyKey: key, knownShortage };
        const result = await this.signedIn().buy(request);
        this.noteResult(key, result);
        // After a lost reply, a closed order may be the one that this call placed, so do not order again.
        if (lostReply || !(await this.metClosedOrder(key, result))) return result;
      }
    });
  }

  /** Takes a place in a fair line, or changes what that place is waiting for. On the turn, call `buy`. */
  joinLine(choice: Choice): Promise<Access | Refusal> {
    return this.tracked(choice, (hooks) => this.signedIn().joinLine({ ...this.asNeeded(choice), ...hooks }));
  }

  leaveLine(): Promise<Access | Refusal> {
    return this.tracked({}, (hooks) => this.signedIn().leaveLine(hooks));
  }

  /** Pays from the buyer's wallet. */
  pay(orderId: string): Promise<OrderDetails | Refusal> {
    return this.changeOrder(PAY_ORDER, { orderId });
  }

  cancel(orderId: string): Promise<OrderDetails | Refusal> {
    return this.changeOrder(CANCEL_ORDER, { orderId });
  }

  setAddress(orderId: string, address: AddressInput): Promise<OrderDetails | Refusal> {
    return this.changeOrder(SET_ORDER_ADDRESS, { orderId, address });
  }

  /** Reads everything again. Call it when a page wakes or is back online, since its socket may have died unnoticed. */
  async refresh(): Promise<void> {
    this.connection.isInDoubt = true;
    await Promise.all([
      this.saleFeed.poll(),
      this.ordersFeed?.poll(),
      this.buyer?.access.poll(),
      this.readBalance(),
    ]);
  }

  close(): void {
    this.closing.abort();
    this.stopCountdown?.();
    this.saleFeed.close();
    this.ordersFeed?.close();
    this.buyer?.close();
    this.connection.close();
  }

  private signedIn(): Buyer {
    if (!this.buyer) throw new RequestError('Give the client a bearer in order to buy.', 'UNAUTHENTICATED');
    return this.buyer;
  }

  /** Skips the challenge request if the sale has no challenge. */
  private asNeeded(choice: Choice): Choice {
    return this.current.sale?.challenge === 'NONE' ? { ...choice, solve: undefined } : choice;
  }

  private place(hooks: Hooks, start: (hooks: Hooks) => Promise<Order | Refusal>): Promise<Order | Refusal> {
    this.purchase = this.tracked(hooks, async (tracking) => {
      try {
        return await start(tracking);
      } finally {
        this.purchase = undefined;
      }
    });
    return this.purchase;
  }

  private orderWith(key: string): OrderDetails | undefined {
    return this.current.orders.find((order) => order.idempotencyKey === key);
  }

  private noteResult(key: string, result: Order | Refusal): void {
    if (isRefusal(result) && result.code !== 'KEY_REUSED') return;
    this.memory.spend(key);
    if (!this.orderWith(key)) this.ordersFeed?.poll();
  }

  /** Whether the key belongs to an expired or cancelled order. Repeating such a key buys nothing. */
  private async metClosedOrder(key: string, result: Order | Refusal): Promise<boolean> {
    if (!isRefusal(result)) return !stands(result);
    if (result.code !== 'KEY_REUSED') return false;
    await this.ordersFeed?.poll();
    const order = this.orderWith(key);
    return order !== undefined && !stands(order);
  }

  /** Runs `task` and publishes its progress in the state, until the caller's signal aborts or the client closes. */
  private async tracked<Result>(
    { signal, onProgress }: Hooks,
    task: (hooks: Hooks) => Promise<Result>,
  ): Promise<Result> {
    const either = new AbortController();
    const sources = [this.closing.signal, ...(signal ? [signal] : [])];
    const abort = (): void => either.abort(signal?.reason);
    for (const source of sources) source.addEventListener('abort', abort);
    if (sources.some((source) => source.aborted)) abort();
    // Return the promise before notifying listeners, so that a listener which calls `buy` gets this same purchase.
    await undefined;
    this.update({ progress: { step: 'SENDING' } });
    try {
      return await task({
        signal: either.signal,
        onProgress: (progress) => {
          this.update({ progress });
          onProgress?.(progress);
        },
      });
    } finally {
      for (const source of sources) source.removeEventListener('abort', abort);
      this.update({ progress: undefined });
    }
  }

  private async changeOrder<Variables extends object>(
    mutation: Operation<{ result: OrderDetails | Refusal }, Variables>,
    variables: NoInfer<Variables>,
  ): Promise<OrderDetails | Refusal> {
    const { signal } = this.closing;
    const result = await keepTrying(() => mutate(this.connection, mutation, variables), { signal });
    if (isRefusal(result)) this.refresh();
    else this.takeOrders([result]);
    return result;
  }

  private takeSale(sale: Sale): void {
    const before = this.current.sale;
    this.update({ sale, connection: this.connectionState() });
    if (!before) this.readBalance();
    if (!this.buyer || sale.startsAt === before?.startsAt) return;
    this.stopCountdown?.();
    if (!this.closing.signal.aborted)
      this.stopCountdown = pollAtStart(this.buyer.access, this.connection, this.clock, sale.startsAt);
  }

  private takeOrders(arrived: OrderDetails[]): void {
    const orders = mergeOrders(this.current.orders, arrived);
    if (orders === this.current.orders) return;
    for (const order of orders) this.memory.spend(order.idempotencyKey);
    this.update({ orders });
    this.readBalance();
  }

  private async readBalance(): Promise<void> {
    const { sale, orders } = this.current;
    if (!this.buyer || !sale || (sale.checkout !== 'PAY_FROM_WALLET' && orders.length === 0)) return;
    const read = ++this.balanceReads;
    // The balance is only shown: a payment does not depend on having read it.
    const data = await this.connection.run(BALANCE, { currency: sale.currency }).catch(() => undefined);
    if (data && read === this.balanceReads) this.update({ balance: data.myWallet.balance });
  }

  private connectionState(): SaleState['connection'] {
    if (this.saleFeed.isLive) return 'LIVE';
    return this.saleFeed.failures > 0 ? 'OFFLINE' : 'POLLING';
  }

  private update(changes: Partial<SaleState>): void {
    const hasChanged = Object.entries(changes).some(
      ([name, value]) => this.current[name as keyof SaleState] !== value,
    );
    if (hasChanged && !this.closing.signal.aborted) this.set({ ...this.current, ...changes });
  }
}
