import { setTimeout as sleep } from 'node:timers/promises';
import type { Buyer, Context } from '../../api/context.js';
import { ApiError, notFound } from '../../api/errors.js';
import type { RateLimit } from '../../api/rate-limit/rate-limit.js';
import { Refusal, retrySoonMs } from '../../api/refusal.js';
import { CLAIM_MS } from '../../infra/redis/gate.js';
import type { Stores } from '../../infra/stores.js';
import type { SaleKey, Tokens } from '../access/index.js';
import type { Catalog } from '../catalog/index.js';
import type { ChallengeVerifier } from '../challenges/index.js';
import { turnOf } from '../fair-line/index.js';
import { sameLines } from '../inventory/index.js';
import type { Order, OrderReader } from '../orders/index.js';
import type { WalletGate } from '../wallet/index.js';
import type { Attempt } from './attempt.js';
import { priceOf } from './pricing.js';
import type { Outcome, PurchaseBatcher, PurchaseBatchers } from './purchase-batcher.js';
import { checkInput, type PurchaseInput } from './purchase-input.js';

/** The pauses of an attempt that must wait for other claims, or for units that have only just become free. */
const WAITS_MS = [5, 10, 20, 40, 80, 160, 160, 320, 320];

export interface PurchaseServices {
  stores: Stores;
  catalog: Catalog;
  tokens: Tokens;
  verifier: ChallengeVerifier;
  rateLimit: RateLimit;
  batchers: PurchaseBatchers;
  orderReader: OrderReader;
  walletGate: WalletGate;
}

/**
 * One purchase, from its input to its order. The rules that need the database are in check-purchases.sql.
 * A repeat must return its first order. So no final refusal is given before that order has been ruled out.
 */
export async function purchase(
  services: PurchaseServices,
  context: Context,
  input: PurchaseInput,
): Promise<Order | Refusal> {
  const { stores, catalog, tokens, verifier, rateLimit, batchers } = services;
  const { buyer, buyerId } = context;
  const deadlineMs = stores.clock.nowMs() + CLAIM_MS;
  const findRepeat = (): Promise<Order | Refusal | undefined> => findEarlierOrder(services, buyerId, input);

  // 1. Check the input, and price it from the cached sale.
  checkInput(input);
  const { value: sale } = await catalog.sale(input.saleId);
  const price = sale ? priceOf(sale, input.lines) : notFound('input.saleId', 'sale');
  if (!sale || price instanceof ApiError) {
    // A sale or an item can be too new for this process to know, although another has sold it.
    return (await rateLimit.refusal(context, 'purchase')) ?? (await findRepeat()) ?? Promise.reject(price);
  }
  const { idempotencyKey } = input;
  const attempt: Attempt = {
    sale,
    buyerId,
    personId: buyer.personId,
    idempotencyKey,
    price,
    deadlineMs,
    challengeNonce: undefined,
    turn: undefined,
  };
  const batcher = batchers.of(sale);

  // 2. Check in memory that the sale is open to this buyer, and that their token is good.
  const access = await checkAccess(tokens, attempt, buyer, input.token);
  if (access instanceof Refusal) {
    const limited = await rateLimit.refusal(context, 'purchase');
    if (limited) return limited;
    return (await batcher.check(attempt)) === 'repeat' ? ((await findRepeat()) ?? access) : access;
  }
  attempt.turn = access.turn;

  // 3. If the units are known to be gone, refuse from memory. This comes before the rate limit, so it calls no store.
  const soldOut = await batcher.soldOut(attempt);
  if (soldOut) return soldOut;

  // 4. Count the call against the rate limit.
  const limited = await rateLimit.refusal(context, 'purchase');
  if (limited) return limited;

  // 5. Verify the answer to the challenge. In a fair line, that was done when the buyer joined.
  const answer = attempt.turn
    ? undefined
    : await verifier.verify({ sale, key: access.key, buyerId }, context.address, input);
  if (!(answer instanceof Refusal)) attempt.challengeNonce = answer?.nonce;

  // 6. Claim the units in Redis, and commit the order in Postgres.
  const result =
    answer instanceof Refusal
      ? await explain(batcher, attempt, answer)
      : await submitWithRetries(services, batcher, attempt);
  return result === 'repeat' ? ((await findRepeat()) ?? new Refusal('UNAVAILABLE', retrySoonMs())) : result;
}

/** Gives the sale's key and, in a fair line, the turn that the token is for. */
async function checkAccess(
  tokens: Tokens,
  { sale, buyerId, price }: Attempt,
  buyer: Buyer,
  token: string,
): Promise<{ key: SaleKey; turn?: number } | Refusal> {
  const key = await tokens.keyIfOpen(sale, buyer);
  if (key instanceof Refusal) return key;
  const hasFairLine = sale.admission === 'FAIR_LINE';
  const turn = hasFairLine ? turnOf(token, key, buyerId, price.lines) : undefined;
  if (hasFairLine ? !turn : !tokens.isValid(token, key, buyerId)) return new Refusal('INVALID_TOKEN');
  // Postgres would refuse this too, but its claim would delay other buyers first.
  return price.units > sale.limitPerBuyer ? new Refusal('LIMIT_REACHED') : { key, turn };
}

/** Tries again for about a second while the answer is not known yet. */
async function submitWithRetries(
  services: PurchaseServices,
  batcher: PurchaseBatcher,
  attempt: Attempt,
): Promise<Order | Refusal | 'repeat'> {
  for (let waits = 0; waits <= WAITS_MS.length && services.stores.clock.nowMs() < attempt.deadlineMs; ) {
    const outcome = await submit(services, batcher, attempt);
    if (typeof outcome !== 'string' || outcome === 'repeat') return outcome;
    if (outcome === 'next') continue;
    // The gate's counts may be old, so Postgres must confirm that units or money are short.
    const confirmed = outcome === 'short' && (await explain(batcher, attempt, undefined));
    if (confirmed) return confirmed;
    await sleep(WAITS_MS[waits++]);
    const soldOut = await batcher.soldOut(attempt);
    if (soldOut) return soldOut;
  }
  return new Refusal('UNAVAILABLE', retrySoonMs());
}

/** A wallet that pays is checked first, so that a buyer with no money never holds a claim on stock. */
async function submit(
  { walletGate }: PurchaseServices,
  batcher: PurchaseBatcher,
  attempt: Attempt,
): Promise<Outcome> {
  const { sale, buyerId, price } = attempt;
  if (sale.checkout !== 'PAY_FROM_WALLET') return batcher.submit(attempt);
  const debit = { buyerId, currency: sale.currency, amount: price.total };
  return (await walletGate.ifAffordable(debit, () => batcher.submit(attempt))) ?? 'short';
}

/** Gives Postgres's reason against an attempt that will not be committed, or `otherwise` if it has none. */
async function explain<Otherwise>(
  batcher: PurchaseBatcher,
  attempt: Attempt,
  otherwise: Otherwise,
): Promise<Refusal | 'repeat' | Otherwise> {
  const rejection = (await batcher.soldOut(attempt)) ?? (await batcher.check(attempt));
  return rejection === undefined || rejection === 'wait' ? otherwise : rejection;
}

/** The order that this idempotency key has already, once it is known to be replicated. */
async function findEarlierOrder(
  { stores, orderReader }: PurchaseServices,
  buyerId: string,
  { saleId, idempotencyKey, lines }: PurchaseInput,
): Promise<Order | Refusal | undefined> {
  const [earlier] = await stores.durability.replicated(
    () => orderReader.findByBuyer({ buyerId, saleId, idempotencyKey }),
    (orders) => orders.length > 0,
  );
  return earlier && (sameLines(earlier.lines, lines) ? earlier : new Refusal('KEY_REUSED'));
}
