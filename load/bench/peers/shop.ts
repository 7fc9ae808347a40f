import { hash, randomBytes, randomUUID, webcrypto } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { PubSub } from 'graphql-subscriptions';
import { Redis } from 'ioredis';
import { jwtVerify } from 'jose';
import { LRUCache } from 'lru-cache';
import pg from 'pg';
import { packageFile } from '../../../src/infra/package-files.js';
import type { SaleInput, SaleItemInput } from '../../../src/modules/catalog/sale-inputs.js';
import type { Line } from '../../../src/modules/inventory/stock.js';
import type { PaymentInput } from '../../../src/modules/payments/payment-types.js';
import type { PurchaseInput } from '../../../src/modules/purchase/purchase-input.js';
import type { WalletChangeInput } from '../../../src/modules/wallet/wallet-types.js';
import { AUDIT, DEBIT, PAY, PEER_TABLES, PLACE, PLACE_GUARDED } from './tables.js';

/** Flashgate's schema, so that the peers answer the same documents with the same JSON. */
export const typeDefs = readFileSync(packageFile('schema.graphql'), 'utf8');

const {
  DATABASE_URL,
  REDIS_URL = '',
  FLASHGATE_JWT_SECRET = '',
  FLASHGATE_ADMIN_TOKEN,
  PEER_GUARDS_STOCK,
} = process.env;
/** The fastest of 20, 40, 80 and 128 for orders. */
const CONNECTIONS = 80;
/** For statements that queue on one row: the fastest of 1, 2, 4 and 8. */
const HOT_ROW_CONNECTIONS = 4;
const [HOLD_MS, TOKEN_MS, CHALLENGE_MS] = [900_000, 600_000, 120_000];

/** Replays a key, or checks the challenge, the limit and the stock, and takes the units. */
const TAKE = `
  local earlier = redis.call('HGET', KEYS[2], 'key:' .. ARGV[1] .. ':' .. ARGV[2])
  if earlier then return earlier end
  local units = tonumber(ARGV[4])
  if tonumber(redis.call('HGET', KEYS[1], ARGV[3])) < units then return 'SOLD_OUT' end
  if ARGV[7] ~= '' and redis.call('HEXISTS', KEYS[2], ARGV[7]) == 1 then return 'INVALID_CHALLENGE' end
  local has = tonumber(redis.call('HGET', KEYS[2], 'units:' .. ARGV[1]) or 0)
  if has + units > tonumber(ARGV[5]) then return 'LIMIT_REACHED' end
  redis.call('HINCRBY', KEYS[1], ARGV[3], -units)
  redis.call('HSET', KEYS[2], 'key:' .. ARGV[1] .. ':' .. ARGV[2], ARGV[6], 'units:' .. ARGV[1], has + units, ARGV[7], 1)
  return ARGV[6]`;

/** Its connections are opened now and kept, so that no buyer waits for one. */
async function openPool(max: number): Promise<pg.Pool> {
  const pool = new pg.Pool({ connectionString: DATABASE_URL, max, idleTimeoutMillis: 0 });
  await Promise.all(Array.from({ length: max }, () => pool.query('SELECT')));
  return pool;
}

const [db, hotDb] = await Promise.all([openPool(CONNECTIONS), openPool(HOT_ROW_CONNECTIONS)]);
const redis = new Redis(REDIS_URL, {
  enableAutoPipelining: true,
  scripts: { take: { lua: TAKE, numberOfKeys: 2 } },
}) as Redis & {
  take(...args: (string | number)[]): Promise<string>;
};
await db.query(PEER_TABLES);

const jwtKey = await webcrypto.subtle.importKey(
  'raw',
  Buffer.from(FLASHGATE_JWT_SECRET),
  { name: 'HMAC', hash: 'SHA-256' },
  false,
  ['verify'],
);
const macKey = randomBytes(32).toString('base64url');
const verified = new LRUCache<string, Visitor>({ max: 150_000 });
const pubsub = new PubSub();

export interface Visitor {
  buyerId?: string;
  expiresAtMs: number;
}

export async function visitorOf(authorization = ''): Promise<Visitor> {
  const known = verified.get(authorization);
  if (known && known.expiresAtMs > Date.now()) return known;
  const token = authorization.slice('Bearer '.length);
  if (!token || token === FLASHGATE_ADMIN_TOKEN) return { expiresAtMs: 0 };
  const { payload } = await jwtVerify(token, jwtKey, { algorithms: ['HS256'] });
  const visitor = { buyerId: payload.sub, expiresAtMs: (payload.exp as number) * 1000 };
  verified.set(authorization, visitor);
  return visitor;
}

type PeerSale = Omit<SaleInput, 'startsAt' | 'items'> & {
  id: string;
  startsAt: string;
  items: (SaleItemInput & { id: string })[];
};
/** Terms do not change once a sale is open, so purchases read them from memory. */
const sales = new Map<string, PeerSale>();
const products = new Map<string, object>();

const mac = (...parts: unknown[]): string =>
  hash('sha3-256', macKey + parts.join(), 'base64url').slice(0, 22);
const sign = (text: string, ...scope: unknown[]): string => `${text}.${mac(text, ...scope)}`;
const textOf = (signed: string): string => signed.slice(0, signed.indexOf('.'));
const isSigned = (signed: string, ...scope: unknown[]): boolean => signed === sign(textOf(signed), ...scope);
const refusal = (code: string): object => ({
  __typename: 'Refusal',
  code,
  message: 'Too few units are left.',
  retryAfterMs: null,
});

function accessOf(saleId: string, isOpen: boolean, { buyerId }: Visitor): object {
  if (!isOpen) return { state: 'WAITING_FOR_START' };
  const expiresAtMs = Date.now() + TOKEN_MS;
  const token = sign(expiresAtMs.toString(36), saleId, buyerId);
  return { saleId, state: 'GRANTED', token, expiresAt: new Date(expiresAtMs).toISOString() };
}

const hasStarted = (saleId: string): boolean =>
  Date.parse(sales.get(saleId)?.startsAt as string) <= Date.now();

function challengeOf(saleId: string, { buyerId }: Visitor): object {
  const questions = sales.get(saleId)?.questions ?? [];
  const index = Math.floor(Math.random() * questions.length);
  const { prompt, choices } = questions[index] ?? {};
  const id = sign(`${index}-${randomUUID().slice(-12)}`, saleId, buyerId);
  const [notBefore, expiresAt] = [
    new Date().toISOString(),
    new Date(Date.now() + CHALLENGE_MS).toISOString(),
  ];
  return { __typename: 'Challenge', id, kind: 'QUIZ', prompt, choices, waitMs: 0, notBefore, expiresAt };
}

async function purchase(
  _: unknown,
  { input }: { input: PurchaseInput },
  { buyerId = '' }: Visitor,
): Promise<object> {
  const { saleId, token, idempotencyKey, challengeId, answer } = input;
  const { items, questions, challenge, limitPerBuyer, currency } = sales.get(saleId) as PeerSale;
  if (!isSigned(token, saleId, buyerId) || Number.parseInt(token, 36) < Date.now())
    return refusal('INVALID_TOKEN');
  if (challenge === 'QUIZ') {
    if (!challengeId || !isSigned(challengeId, saleId, buyerId)) return refusal('INVALID_CHALLENGE');
    if (!questions?.[Number.parseInt(challengeId, 10)]?.answers.includes(answer ?? ''))
      return refusal('WRONG_ANSWER');
  }
  const [{ itemId, quantity }] = input.lines as [Line];
  const { sku, price } = items.find(({ id }) => id === itemId) as SaleItemInput;
  const fresh = randomUUID();
  const id = await redis.take(
    `sale:${saleId}`,
    `buyers:${saleId}`,
    buyerId,
    idempotencyKey,
    itemId,
    quantity,
    limitPerBuyer,
    fresh,
    challengeId ?? '',
  );
  if (id.length !== fresh.length) return refusal(id);

  const [lines, total, payBy] = [
    [{ itemId, sku, quantity, unitPrice: price }],
    price * quantity,
    new Date(Date.now() + HOLD_MS).toISOString(),
  ];
  const values = [id, saleId, buyerId, idempotencyKey, JSON.stringify(lines), total, payBy];
  const statement = PEER_GUARDS_STOCK
    ? { text: PLACE_GUARDED, values: [...values, itemId, quantity] }
    : { text: PLACE, values };
  if (
    id === fresh &&
    (await (PEER_GUARDS_STOCK ? hotDb : db).query({ name: 'place', ...statement })).rowCount === 0
  )
    return refusal('SOLD_OUT');
  return { __typename: 'Order', id, saleId, version: 1, status: 'HELD', lines, total, currency, payBy };
}

async function createSale(_: unknown, { input }: { input: SaleInput }): Promise<object> {
  const items = input.items.map((item) => ({
    ...item,
    id: randomUUID(),
    product: products.get(item.productId),
  }));
  const sale = { ...input, id: randomUUID(), items } as unknown as PeerSale;
  sales.set(sale.id, sale);
  for (const { id, stock } of items) await db.query('INSERT INTO items VALUES ($1, $2, $2)', [id, stock]);
  await redis.hset(
    `sale:${sale.id}`,
    'terms',
    JSON.stringify({ ...sale, questions: undefined }),
    ...items.flatMap(({ id, stock }) => [id, stock]),
  );
  return sale;
}

async function readSale(_: unknown, { id }: { id: string }): Promise<object> {
  const fields = await redis.hgetall(`sale:${id}`);
  const sale = JSON.parse(fields.terms as string);
  sale.phase = Date.parse(sale.startsAt) <= Date.now() ? 'OPEN' : 'SCHEDULED';
  for (const item of sale.items) {
    item.remaining = Number(fields[item.id]);
    item.availability = item.remaining > 0 ? 'AVAILABLE' : 'SOLD_OUT';
  }
  return sale;
}

/** As much of the API as the benchmark calls. */
export const resolvers = {
  Query: {
    sale: readSale,
    purchaseAccess: (_: unknown, { saleId }: { saleId: string }, visitor: Visitor) =>
      accessOf(saleId, hasStarted(saleId), visitor),
    audit: async () => ({ problems: (await db.query(AUDIT)).rows.map((row) => row.problem) }),
  },
  PurchaseAccess: {
    challenge: ({ saleId }: { saleId?: string }, _: unknown, visitor: Visitor) =>
      saleId && challengeOf(saleId, visitor),
  },
  Mutation: {
    purchase,
    createSale,
    requestChallenge: (_: unknown, { saleId }: { saleId: string }, visitor: Visitor) =>
      challengeOf(saleId, visitor),
    async confirmPayment(_: unknown, { input }: { input: PaymentInput }): Promise<object> {
      const values = [input.reference, input.orderId, input.amount];
      return (await db.query({ name: 'pay', text: PAY, values })).rows[0];
    },
    createProduct(_: unknown, { input }: { input: object }): object {
      const product = { ...input, id: randomUUID() };
      products.set(product.id, product);
      return product;
    },
    updateSale(_: unknown, { saleId, input }: { saleId: string; input: { startsAt: string } }): object {
      setTimeout(() => pubsub.publish(saleId, true), Date.parse(input.startsAt) - Date.now());
      return Object.assign(sales.get(saleId) as PeerSale, input);
    },
    async creditWallet(_: unknown, { input }: { input: WalletChangeInput }): Promise<object> {
      await db.query('INSERT INTO wallets VALUES ($1, $2)', [input.buyerId, input.amount]);
      return { __typename: 'Wallet', balance: input.amount };
    },
    async debitWallet(_: unknown, { input }: { input: WalletChangeInput }): Promise<object> {
      const { rows } = await hotDb.query({
        name: 'debit',
        text: DEBIT,
        values: [input.buyerId, input.idempotencyKey, input.amount],
      });
      return rows[0] ? { __typename: 'Wallet', ...rows[0] } : refusal('INSUFFICIENT_BALANCE');
    },
  },
};

export const subscriptions = {
  purchaseAccess: {
    subscribe(_: unknown, { saleId }: { saleId: string }): AsyncIterableIterator<unknown> {
      // The state now, and then the start.
      const events = pubsub.asyncIterableIterator(saleId);
      let calls = 0;
      return {
        next: () =>
          calls++ === 0 ? Promise.resolve({ value: hasStarted(saleId), done: false }) : events.next(),
        return: () => events.return(),
        [Symbol.asyncIterator]() {
          return this;
        },
      };
    },
    resolve: (isOpen: boolean, { saleId }: { saleId: string }, visitor: Visitor) =>
      accessOf(saleId, isOpen, visitor),
  },
};
