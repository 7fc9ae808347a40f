import { WebSocket } from 'ws';
import type { Operation } from '../../client/api.js';
import { Buyer } from '../../client/buyer.js';
import { Connection } from '../../client/connection.js';
import { type Order, PURCHASE, type Refusal } from '../../client/documents.js';
import type { PurchaseRequest } from '../../client/purchase-request.js';
import { Tally } from './tally.js';
import { Transport } from './transport.js';

const SOCKETS_OPENING_AT_ONCE = 100;

export interface CrowdOptions {
  /** `/graphql` endpoints. Buyers are assigned to them round-robin. */
  urls: string[];
  saleId: string;
  size: number;
  signJwt(buyerId: string): Promise<string>;
  /** The most HTTP requests in flight. Buyers use HTTP only while they have no socket. */
  connections: number;
  wishOf(buyerIndex: number): PurchaseRequest;
  /** Called as each order is placed. */
  onOrder?(order: Order, buyerIndex: number): void;
}

function count(counts: Map<string, number>, key: string): void {
  counts.set(key, (counts.get(key) ?? 0) + 1);
}

export const countsText = (counts: Map<string, number>): string =>
  [...counts].map(([key, times]) => `${key} × ${times}`).join(', ') || 'none';

/** Reports the reply to each purchase. */
class TimedConnection extends Connection {
  onPurchase?: (result: Order | Refusal, sentAtMs: number) => void;

  override async run<Data, Variables extends object>(
    operation: Operation<Data, Variables>,
    variables: NoInfer<Variables>,
  ): Promise<Data> {
    const sentAtMs = performance.now();
    const data = await super.run(operation, variables);
    if ((operation as string) === PURCHASE)
      this.onPurchase?.((data as { result: Order | Refusal }).result, sentAtMs);
    return data;
  }
}

/** Simulated buyers, each running the same flow as a browser. */
export class Crowd {
  /** Every reply to a purchase, retries included. */
  readonly replies = { orders: new Tally(), refusals: new Tally() };
  readonly refusalCodes = new Map<string, number>();
  /** What each buyer ended with: ORDER, a refusal's code, or an error. */
  readonly endings = new Map<string, number>();
  readonly orders: Order[] = [];
  gathered = 0;
  finished = 0;
  /** By `Date.now()`. */
  lastTokenAtMs = 0;
  hasDispersed = false;
  private readonly buyers: Buyer[] = [];
  private readonly transport: Transport;

  constructor(private readonly options: CrowdOptions) {
    this.transport = new Transport(options.connections);
  }

  /** Resolves once every buyer has subscribed and has received their first access state. */
  async gather(): Promise<void> {
    const { urls, saleId, size, signJwt } = this.options;
    const crowdId = crypto.randomUUID().slice(0, 8);
    let next = 0;
    const connectBuyers = async (): Promise<void> => {
      while (next < size) {
        const index = next++;
        const jwt = await signJwt(`crowd-${crowdId}-${index}`);
        if (this.hasDispersed) return;
        const url = urls[index % urls.length] as string;
        const options = {
          url,
          saleId,
          bearer: () => jwt,
          post: this.transport.post,
          webSocketImpl: WebSocket,
        };
        const connection = new TimedConnection(options);
        connection.onPurchase = (result, sentAtMs) => this.record(result, sentAtMs);
        const buyer = new Buyer(options, connection);
        this.buyers[index] = buyer;
        await buyer.access.until(() => true);
        this.gathered++;
      }
    };
    await Promise.all(Array.from({ length: SOCKETS_OPENING_AT_ONCE }, connectBuyers));
  }

  /** Everyone buys as soon as they can. Resolves when the last has their answer. */
  async rush(): Promise<void> {
    await Promise.all(
      this.buyers.map(async (buyer, index) => {
        const ending = await this.buy(buyer, index).catch((error: Error) => `error: ${error.message}`);
        count(this.endings, ending);
        this.finished++;
      }),
    );
  }

  async disperse(): Promise<void> {
    this.hasDispersed = true;
    for (const buyer of this.buyers) buyer?.close();
    await this.transport.close();
  }

  private async buy(buyer: Buyer, index: number): Promise<string> {
    await buyer.access.until(({ state }) => state !== 'WAITING_FOR_START');
    this.lastTokenAtMs = Date.now();
    const result = await buyer.buy(this.options.wishOf(index));
    if (result.__typename === 'Refusal') return result.code;
    this.orders.push(result);
    this.options.onOrder?.(result, index);
    return 'ORDER';
  }

  private record(result: Order | Refusal, sentAtMs: number): void {
    const isOrder = result.__typename === 'Order';
    this.replies[isOrder ? 'orders' : 'refusals'].record(sentAtMs, performance.now());
    if (!isOrder) count(this.refusalCodes, result.code);
  }
}
