// Loaded into a server with `node --import`. It plants the faults named in PLANTS, to show that checks can fail.

import { randomBytes, randomUUID } from 'node:crypto';
import pg from 'pg';
import { Refusal } from '../../src/api/refusal.js';
import { Gate } from '../../src/infra/redis/gate.js';
import { SaleKey, SaleKeys } from '../../src/modules/access/sale-keys.js';
import { expire } from '../../src/modules/orders/order-commands.js';
import { Order } from '../../src/modules/orders/order-types.js';
import { PurchaseBatcher } from '../../src/modules/purchase/purchase-batcher.js';
import type { PurchaseInput } from '../../src/modules/purchase/purchase-input.js';
import { PurchaseResolver } from '../../src/modules/purchase/purchase-resolver.js';
import { Holders } from '../../src/server/overload/holders.js';
import type { Plant } from './planting.js';

/** Changes the text of each statement on its way to Postgres. */
function rewriteSql(pattern: string, replacement: string): void {
  const { query } = pg.Client.prototype;
  pg.Client.prototype.query = function (this: pg.Client, statement: { text?: string }, ...rest: unknown[]) {
    if (statement.text) statement.text = statement.text.replace(pattern, replacement);
    return Reflect.apply(query, this, [statement, ...rest]);
  } as typeof query;
}

type Result = Order | Refusal;

/** Replaces every `nth` purchase with `act`. */
function tamper(
  nth: number,
  act: (input: PurchaseInput, buy: (input: PurchaseInput) => Promise<Result>) => Promise<Result>,
): void {
  const { purchase } = PurchaseResolver.prototype;
  let calls = 0;
  PurchaseResolver.prototype.purchase = function (input, context) {
    const buy = async (given: PurchaseInput): Promise<Result> => purchase.call(this, given, context);
    return ++calls % nth === 0 ? act(input, buy) : buy(input);
  };
}

const PLANTS: Record<Plant, () => void> = {
  'no-gate'() {
    Gate.prototype.claim = async (_batch, _snapshot, requests) => requests.map(() => 'granted');
    PurchaseBatcher.prototype.soldOut = () => undefined;
  },
  // See plant-in-sql.ts for these three.
  'no-stock-check'() {},
  'stuck-line'() {},
  'endless-turns'() {},
  'empty-yes': () =>
    tamper(5, async (input, buy) => {
      const result = await buy(input);
      return result instanceof Order ? Object.assign(result, { id: randomUUID() }) : result;
    }),
  'ignored-warning'() {
    const { emit } = pg.Client.prototype;
    pg.Client.prototype.emit = function (event, ...args) {
      return event !== 'notice' && emit.call(this, event, ...args);
    };
  },
  'false-no': () => tamper(4, (input, buy) => buy(input).then(() => new Refusal('SOLD_OUT'))),
  'forgotten-key': () => tamper(3, (input, buy) => buy({ ...input, idempotencyKey: randomUUID() })),
  'endless-holds'() {
    expire.decide = (order) => order;
  },
  'early-key'() {
    const { keyOf } = SaleKeys.prototype;
    SaleKeys.prototype.keyOf = async function (sale, nowMs) {
      return (await keyOf.call(this, sale, nowMs)) ?? new SaleKey(randomBytes(32));
    };
  },
  'unnoticed-outage': () => rewriteSql('SET served_at = clock_timestamp() WHERE', '$& true OR'),
  'holders-shut-out'() {
    Holders.prototype.has = () => false;
  },
};

for (const name of process.env.PLANTS?.split(',') ?? []) PLANTS[name as Plant]();
