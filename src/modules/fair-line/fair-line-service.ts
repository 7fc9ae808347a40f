import { z } from 'zod';
import type { Buyer, Context } from '../../api/context.js';
import { checked } from '../../api/input.js';
import { Refusal } from '../../api/refusal.js';
import { OutcomeUnknown } from '../../infra/errors.js';
import type { Clock } from '../../infra/postgres/clock.js';
import { CLAIM_MS } from '../../infra/redis/gate.js';
import type { PurchaseAccess, Tokens } from '../access/index.js';
import type { Catalog, SaleRecord } from '../catalog/index.js';
import { answeredRules, type ChallengeVerifier } from '../challenges/index.js';
import { findItems, linesRule, unitsOf } from '../inventory/index.js';
import { isInFairLine, MAX_ENTRANTS } from './entries.js';
import type { FairLineCommand, FairLineCommandQueue } from './fair-line-command-queue.js';
import type { FairLineViews } from './fair-line-view.js';
import type { JoinLineInput } from './join-line-input.js';
import { requireFairLine } from './require-fair-line.js';

const inputRule = z.object({ lines: linesRule, ...answeredRules });

export interface FairLineParts {
  clock: Clock;
  catalog: Catalog;
  tokens: Tokens;
  views: FairLineViews;
  verifier: ChallengeVerifier;
  commands: FairLineCommandQueue;
}

/** Adds buyers to a fair line and removes them. It runs the cheap checks before taking the sale's lock. */
export class FairLineService {
  constructor(private readonly parts: FairLineParts) {}

  async join({ buyer, address }: Context, input: JoinLineInput): Promise<PurchaseAccess | Refusal> {
    const { clock, catalog, tokens, views, verifier } = this.parts;
    const deadlineMs = clock.nowMs() + CLAIM_MS;
    const { lines } = checked('input', inputRule, input);
    const sale = requireFairLine((await catalog.sale(input.saleId)).value, 'input.saleId');
    const items = findItems(sale, lines);
    if (!Array.isArray(items)) throw items;
    const key = await tokens.challengeKey(sale, buyer);
    if (key instanceof Refusal) return key;

    const fairLine = await views.fresh(sale.id, buyer.buyerId);
    const entry = fairLine.entryOf(buyer.buyerId);
    if (isInFairLine(entry)) return this.submit(sale, { buyer, lines, deadlineMs });
    if (unitsOf(lines) > fairLine.sale.limitPerBuyer) return new Refusal('LIMIT_REACHED');
    if (!entry && fairLine.entrants >= MAX_ENTRANTS)
      return new Refusal('SOLD_OUT', undefined, 'The fair line is full.');
    const answer = await verifier.verify({ sale, key, buyerId: buyer.buyerId }, address, input);
    return answer instanceof Refusal ? answer : this.submit(sale, { buyer, lines, answer, deadlineMs });
  }

  async leave(buyer: Buyer, saleId: string): Promise<PurchaseAccess | Refusal> {
    const { clock, catalog, tokens, views } = this.parts;
    const deadlineMs = clock.nowMs() + CLAIM_MS;
    const sale = requireFairLine((await catalog.sale(saleId)).value);
    const hasPlace =
      clock.nowMs() < sale.endsAtMs &&
      isInFairLine((await views.fresh(sale.id, buyer.buyerId)).entryOf(buyer.buyerId));
    return hasPlace ? this.submit(sale, { buyer, deadlineMs }) : tokens.accessTo(sale, buyer);
  }

  private async submit(sale: SaleRecord, command: FairLineCommand): Promise<PurchaseAccess | Refusal> {
    const refusal = await this.parts.commands.submit(sale.id, command);
    return (
      refusal ??
      this.parts.tokens.accessTo(sale, command.buyer).catch((cause: unknown) => {
        throw new OutcomeUnknown('The fair line was changed, but could not be read again.', { cause });
      })
    );
  }
}
