import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { Examiner } from '../abuse/examiner.js';
import { turnOf } from '../admission/line/line-access.js';
import type { SaleKey } from '../admission/sale-keys.js';
import type { Tokens } from '../admission/tokens.js';
import type { Context } from '../api/context.js';
import { ApiError, notFound } from '../api/errors.js';
import type { RateLimit } from '../api/rate-limit.js';
import { Refusal, retrySoonMs } from '../api/refusal.js';
import type { Catalog } from '../catalog/catalog.js';
import { phaseOf, type SaleRecord } from '../catalog/records.js';
import { CLAIM_MS, type Gate } from '../gate/gate.js';
import type { OrderDesk } from '../orders/order-desk.js';
import type { Order } from '../orders/order-types.js';
import { andThen, type Soon } from '../platform/soon.js';
import type { Stores } from '../platform/stores.js';
import type { WalletGate } from '../wallet/wallet-gate.js';
import { type Attempt, checkInput, toAttempt } from './attempt.js';
import { LastingRefusals } from './lasting-refusals.js';
import type { PurchaseInput } from './purchase-input.js';
import { type Outcome, Till } from './till.js';
import { replayOf, verdictOn } from './verdict.js';

/** The pauses of an attempt that is held up by claims in flight, or by units that have only just come free. */
const WAITS_MS = [5, 10, 20, 40, 80, 160, 160, 320, 320];

export interface PurchaseServices {
  stores: Stores;
  catalog: Catalog;
  tokens: Tokens;
  examiner: Examiner;
  rateLimit: RateLimit;
  gate: Gate;
  desk: OrderDesk;
  wallets: WalletGate;
}

interface Purchase {
  context: Context;
  input: PurchaseInput;
  sale: SaleRecord;
  attempt: Attempt;
  till: Till;
}

/** Takes one purchase from its checks in memory, through the gate, to Postgres. */
export class Purchases {
  private readonly tills = new LRUCache<string, Till>({ max: 5000, ttl: 600_000, ttlAutopurge: true });
  private lasting = new LastingRefusals();

  constructor(private readonly services: PurchaseServices) {}

  purchase(context: Context, input: PurchaseInput): Soon<Order | Refusal> {
    const { stores, catalog } = this.services;
    const deadlineMs = stores.clock.nowMs() + CLAIM_MS;
    const repeated = this.lasting.find(context.buyerId, input);
    if (repeated) return repeated;
    checkInput(input);
    return andThen(catalog.sale(input.saleId), ({ value: sale }) => {
      if (!sale) return this.replayOr(notFound('input.saleId', 'sale'), context, input);
      const attempt = toAttempt(sale, context.buyer, input, deadlineMs);
      if (attempt instanceof ApiError) return this.replayOr(attempt, context, input);
      return this.screen({ context, input, sale, attempt, till: this.tillOf(sale) });
    });
  }

  /** For when Postgres may have gone back. */
  forget(): void {
    this.tills.clear();
    this.lasting = new LastingRefusals();
  }

  /** Comes before the rate limit, so that the crowd which lost costs the stores nothing. */
  private screen(purchase: Purchase): Soon<Order | Refusal> {
    const { context, sale, attempt, till } = purchase;
    return andThen(this.services.tokens.keyIfOpen(sale, context.buyer), (opened) => {
      const key = opened instanceof Refusal ? opened : (this.objectionTo(purchase, opened) ?? opened);
      const soldOut = key instanceof Refusal ? undefined : till.soldOut(attempt);
      return andThen(soldOut, (refusal) => refusal ?? this.buy(purchase, key));
    });
  }

  /** Also gives the attempt its turn. */
  private objectionTo({ sale, attempt, input }: Purchase, key: SaleKey): Refusal | undefined {
    const { buyerId, lines } = attempt;
    if (sale.admission === 'FAIR_LINE') attempt.turn = turnOf(input.token, key, buyerId, lines);
    const isValid =
      sale.admission === 'FAIR_LINE' ? attempt.turn : this.services.tokens.isValid(input.token, key, buyerId);
    if (!isValid) return new Refusal('INVALID_TOKEN');
    return attempt.units > sale.limitPerBuyer ? new Refusal('LIMIT_REACHED') : undefined;
  }

  /** A refusal in place of the key stands only if the attempt repeats no order. */
  private async buy(
    { context, input, sale, attempt, till }: Purchase,
    key: SaleKey | Refusal,
  ): Promise<Order | Refusal> {
    const { rateLimit, examiner } = this.services;
    const limited = await rateLimit.refusal(context, 'purchase');
    if (limited) return limited;

    if (key instanceof Refusal) {
      const standing = await till.standingOf(attempt);
      const result = replayOf(attempt, standing.orders) ?? key;
      return this.reply(
        attempt,
        input,
        result,
        result === key && key.code === 'NOT_OPEN' && phaseOf(standing.sale, standing.nowMs) === 'ENDED',
      );
    }
    // The challenge of a turn was answered on joining the line.
    const answer = attempt.turn
      ? undefined
      : await examiner.mark({ sale, key, buyerId: attempt.buyerId }, context.address, input);
    const unfit = answer instanceof Refusal ? answer : undefined;
    if (!(answer instanceof Refusal)) attempt.answer = answer;
    const result = unfit
      ? (verdictOn(attempt, await till.standingOf(attempt)) ?? unfit)
      : await this.pursue(till, attempt);
    return this.reply(attempt, input, result, result === unfit && unfit.code === 'TOO_FAST');
  }

  /** Remembers a refusal that the same input would be sure to get again. */
  private reply(
    { buyerId }: Attempt,
    input: PurchaseInput,
    result: Order | Refusal,
    lasts: boolean,
  ): Order | Refusal {
    return result instanceof Refusal && (lasts || result.code === 'KEY_REUSED')
      ? this.lasting.keep(buyerId, input, result)
      : result;
  }

  /** A sale or item can be too new for this process to know, and yet have been bought through another. */
  private async replayOr(error: ApiError, context: Context, input: PurchaseInput): Promise<Order | Refusal> {
    const { rateLimit, desk, stores } = this.services;
    const limited = await rateLimit.refusal(context, 'purchase');
    const findReplay = async (): Promise<Order | Refusal | undefined> =>
      replayOf(input, await desk.findByBuyer({ buyerId: context.buyerId, saleId: input.saleId }));
    const result = limited ?? (await stores.durability.replicated(findReplay, Boolean));
    if (!result) throw error;
    return result;
  }

  private async pursue(till: Till, attempt: Attempt): Promise<Order | Refusal> {
    const { clock } = this.services.stores;
    for (let waits = 0; waits <= WAITS_MS.length && clock.nowMs() < attempt.deadlineMs; ) {
      const outcome = await (attempt.paysFromWallet
        ? this.submitIfAffordable(till, attempt, waits > 0)
        : till.submit(attempt));
      if (typeof outcome !== 'string') return outcome;
      if (outcome === 'next') continue;
      if (outcome !== 'wait') {
        const verdict = (await till.soldOut(attempt)) ?? verdictOn(attempt, await till.standingOf(attempt));
        if (verdict) return verdict;
        if (outcome === 'spent') return new Refusal('INVALID_CHALLENGE');
        if (outcome === 'spoiled') return new Refusal('WRONG_ANSWER');
      }
      await sleep(WAITS_MS[waits++]);
      const soldOut = await till.soldOut(attempt);
      if (soldOut) return soldOut;
    }
    return new Refusal('UNAVAILABLE', retrySoonMs());
  }

  /** The wallet comes first, so that a buyer with no money never holds a claim on stock. */
  private async submitIfAffordable(till: Till, attempt: Attempt, isInDoubt: boolean): Promise<Outcome> {
    const { buyerId, currency, total: amount } = attempt;
    return (
      (await this.services.wallets.ifAffordable({ buyerId, currency, amount, isInDoubt }, () =>
        till.submit(attempt),
      )) ??
      verdictOn(attempt, await till.standingOf(attempt)) ??
      new Refusal('INSUFFICIENT_BALANCE')
    );
  }

  private tillOf(sale: SaleRecord): Till {
    let till = this.tills.get(sale.id);
    if (!till) {
      till = new Till(this.services.stores, this.services.gate, this.services.wallets, sale.id, sale.stock);
      this.tills.set(sale.id, till);
    }
    till.learn(sale.stock);
    return till;
  }
}
