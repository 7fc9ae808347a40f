import { randomUUID } from 'node:crypto';
import type { SampleSale } from '../../src/cli/rehearsal/sample-sale.js';
import { createSampleSale } from '../../src/cli/rehearsal/sample-sale.js';
import { request } from '../../src/client/api.js';
import { until } from '../support/until.js';
import type { Reply } from './history.js';
import { History } from './history.js';
import type { Rig } from './rig.js';

export const OPENING_BALANCE = 50_000;
export const DEBIT = 7000;
/** Of a hold, and of a turn. */
export const DEADLINE_MS = 2000;
const OPENS_IN_MS = 1000;

export interface ShopSale extends SampleSale {
  kind: 'hold' | 'wallet' | 'fairLine';
}

/** One run's sales and buyers' money, made through the admin API. */
export class Shop {
  readonly sales: ShopSale[] = [];
  readonly history = new History();
  readonly name = randomUUID().slice(0, 8);
  startsAtMs = 0;

  constructor(readonly rig: Rig) {}

  get adminToken(): string {
    return this.rig.secrets.FLASHGATE_ADMIN_TOKEN;
  }

  /** For calls that are safe to repeat. */
  admin<Data>(query: string, variables: object = {}): Promise<Data> {
    let tries = 0;
    return until('an admin call succeeds', async () => {
      const url = this.rig.urls[tries++ % this.rig.urls.length] as string;
      const data = await request<Data & { result?: Reply }>(
        { url, bearer: () => this.adminToken },
        query,
        variables,
      );
      if (data.result?.code) throw new Error(data.result.code);
      return data;
    });
  }

  /** The sales do not open until `startSoon` is called. */
  async createSales(): Promise<void> {
    const common = {
      startsAt: new Date(Date.now() + 300_000),
      endsAt: new Date(Date.now() + 600_000),
      challenge: 'NONE',
      limitPerBuyer: 2,
      holdSeconds: DEADLINE_MS / 1000,
    };
    const kinds = {
      hold: { units: 24, sizes: 2, settings: common },
      wallet: { units: 50, sizes: 1, settings: { ...common, checkout: 'PAY_FROM_WALLET' } },
      fairLine: {
        units: 12,
        sizes: 2,
        settings: { ...common, admission: 'FAIR_LINE', turnSeconds: DEADLINE_MS / 1000 },
      },
    };
    const admin = { url: this.rig.urls[0] as string, bearer: () => this.adminToken };
    const sales = Object.entries(kinds).map(async ([kind, options]) => ({
      ...(await createSampleSale(admin, options)),
      kind: kind as ShopSale['kind'],
    }));
    this.sales.push(...(await Promise.all(sales)));
  }

  startSoon(): Promise<unknown> {
    this.startsAtMs = Date.now() + OPENS_IN_MS;
    return this.updateSales({ startsAt: new Date(this.startsAtMs) });
  }

  fund(buyerId: string): Promise<unknown> {
    return this.admin(
      'mutation ($input: WalletChangeInput!) { result: creditWallet(input: $input) { ... on Refusal { code } } }',
      {
        input: { buyerId, currency: 'USD', amount: OPENING_BALANCE, idempotencyKey: 'opening' },
      },
    );
  }

  setEntrance(percent: number): Promise<unknown> {
    return this.admin(`mutation { setEntrance(percent: ${percent}) { __typename } }`);
  }

  /** Keeps later holds from expiring. It changes no counts, so it cannot repair a gate by accident. */
  lengthenHolds(): Promise<unknown> {
    return this.updateSales({ holdSeconds: 600 });
  }

  async close(): Promise<void> {
    for (const { id } of this.sales)
      await this.admin('mutation ($id: ID!) { endSale(saleId: $id) { id } }', { id });
  }

  private updateSales(input: object): Promise<unknown> {
    const query =
      'mutation ($id: ID!, $input: SaleChanges!) { updateSale(saleId: $id, input: $input) { id } }';
    return Promise.all(this.sales.map(({ id }) => this.admin(query, { id, input })));
  }
}
