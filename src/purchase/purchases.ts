import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { Tokens } from '../admission/tokens.js';
import type { RateLimit } from '../api/rate-limit.js';
import { backOffMs, Refusal } from '../api/refusal.js';
import type { Catalog } from '../catalog/catalog.js';
import type { SaleRecord } from '../catalog/records.js';
import type { Challenges } from '../challenge/challenges.js';
import { CLAIM_MS, type Gate } from '../gate/gate.js';
import type { Order } from '../orders/order-types.js';
import type { Stores } from '../platform/stores.js';
import { type Attempt, toAttempt } from './attempt.js';
import type { PurchaseInput } from './purchase-input.js';
import { Till } from './till.js';
import { replayOf, verdictOn } from './verdict.js';

/** The pauses of an attempt that is held up by claims in flight, or by units that have only just come free. */
const WAITS_MS = [5, 10, 20, 40, 80, 160, 160, 320, 320];

export interface PurchaseServices {
  stores: Stores;
  catalog: Catalog;
  tokens: Tokens;
  challenges: Challenges;
  rateLimit: RateLimit;
  gate: Gate;
}

/** Takes one purchase from its checks in memory, through the gate, to Postgres. */
export class Purchases {
  private readonly tills = new LRUCache<string, Till>({ max: 5000, ttl: 600_000, ttlAutopurge: true });

  constructor(private readonly services: PurchaseServices) {}

  async purchase(buyerId: string, input: PurchaseInput): Promise<Order | Refusal> {
    const { stores, catalog, tokens, challenges, rateLimit } = this.services;
    const deadlineMs = stores.clock.nowMs() + CLAIM_MS;
    const sale = await catalog.requireSale(input.saleId, 'input.saleId');
    const attempt = toAttempt(sale, buyerId, input, deadlineMs);
    const till = this.tillOf(sale);

    let key = await tokens.keyIfOpen(sale);
    if (!(key instanceof Refusal)) {
      if (!tokens.isValid(input.token, key, buyerId)) key = new Refusal('INVALID_TOKEN');
      else if (attempt.units > sale.limitPerBuyer) key = new Refusal('LIMIT_REACHED');
    }
    // Ahead of the rate limit, so that the crowd which lost costs the stores nothing.
    const soldOut = key instanceof Refusal ? undefined : await till.soldOut(attempt);
    const early = soldOut ?? (await rateLimit.refusal(buyerId, 'purchase'));
    if (early) return early;
    if (key instanceof Refusal) return replayOf(attempt, await till.standingOf(buyerId)) ?? key;

    const answer = await challenges.mark({ sale, key, buyerId }, input.challengeId, input.answer);
    if (answer instanceof Refusal) return verdictOn(attempt, await till.standingOf(buyerId)) ?? answer;
    attempt.answer = answer;
    return this.pursue(till, attempt);
  }

  private async pursue(till: Till, attempt: Attempt): Promise<Order | Refusal> {
    const { clock } = this.services.stores;
    for (let waits = 0; waits <= WAITS_MS.length && clock.nowMs() < attempt.deadlineMs; ) {
      const outcome = await till.submit(attempt);
      if (typeof outcome !== 'string') return outcome;
      if (outcome === 'next') continue;
      if (outcome !== 'wait') {
        const verdict =
          (await till.soldOut(attempt)) ?? verdictOn(attempt, await till.standingOf(attempt.buyerId));
        if (verdict) return verdict;
        if (outcome === 'spent') return new Refusal('INVALID_CHALLENGE');
        if (outcome === 'spoiled') return new Refusal('WRONG_ANSWER');
      }
      await sleep(WAITS_MS[waits++]);
      const soldOut = await till.soldOut(attempt);
      if (soldOut) return soldOut;
    }
    return new Refusal('UNAVAILABLE', backOffMs());
  }

  private tillOf(sale: SaleRecord): Till {
    let till = this.tills.get(sale.id);
    if (!till) {
      till = new Till(this.services.stores, this.services.gate, sale.id, sale.stock);
      this.tills.set(sale.id, till);
    }
    till.learn(sale.stock);
    return till;
  }
}
