import { z } from 'zod';
import { answeredRules, type Examiner } from '../challenges/challenge-verifier.js';
import type { PurchaseAccess } from '../access/access-types.js';
import { isInLine, MAX_ENTRANTS } from './entries.js';
import type { LineViews } from './fair-line-view.js';
import { requireLine } from './require-fair-line.js';
import type { Tokens } from '../access/tokens.js';
import type { Buyer, Context } from '../../api/context.js';
import { checked } from '../../api/input.js';
import { Refusal } from '../../api/refusal.js';
import type { Catalog } from '../catalog/catalog.js';
import type { SaleRecord } from '../catalog/records.js';
import { CLAIM_MS } from '../../infra/redis/gate.js';
import type { Clock } from '../../infra/postgres/clock.js';
import { OutcomeUnknown } from '../../infra/errors.js';
import { findItems, linesRule } from '../inventory/line-input.js';
import { sameLines, unitsOf } from '../inventory/stock.js';
import type { JoinLineInput } from './join-line-input.js';
import type { LineDesk, LineErrand } from './fair-line-command-queue.js';

const inputRule = z.object({ lines: linesRule, ...answeredRules });

export interface JoiningServices {
  clock: Clock;
  catalog: Catalog;
  tokens: Tokens;
  views: LineViews;
  examiner: Examiner;
  desk: LineDesk;
}

/** Takes a buyer into a line, or out of it. Whatever can be refused without the sale's lock is. */
export class Joining {
  constructor(private readonly services: JoiningServices) {}

  async join({ buyer, address }: Context, input: JoinLineInput): Promise<PurchaseAccess | Refusal> {
    const { clock, catalog, tokens, views, examiner } = this.services;
    const deadlineMs = clock.nowMs() + CLAIM_MS;
    const { lines } = checked('input', inputRule, input);
    const sale = requireLine((await catalog.sale(input.saleId)).value, 'input.saleId');
    const items = findItems(sale, lines);
    if (!Array.isArray(items)) throw items;
    const key = await tokens.challengeKey(sale, buyer);
    if (key instanceof Refusal) return key;

    const line = await views.fresh(sale.id);
    const entry = line.entryOf(buyer.buyerId);
    if (entry && isInLine(entry))
      return sameLines(entry.lines, lines)
        ? tokens.accessTo(sale, buyer)
        : this.submit(sale, { buyer, lines, deadlineMs });
    if (unitsOf(lines) > line.sale.limitPerBuyer) return new Refusal('LIMIT_REACHED');
    if (!entry && line.entrants >= MAX_ENTRANTS)
      return new Refusal('SOLD_OUT', undefined, 'The line is full.');
    const answer = await examiner.verify({ sale, key, buyerId: buyer.buyerId }, address, input);
    return answer instanceof Refusal ? answer : this.submit(sale, { buyer, lines, answer, deadlineMs });
  }

  async leave(buyer: Buyer, saleId: string): Promise<PurchaseAccess | Refusal> {
    const { clock, catalog, tokens, views } = this.services;
    const deadlineMs = clock.nowMs() + CLAIM_MS;
    const sale = requireLine((await catalog.sale(saleId)).value);
    const hasPlace =
      clock.nowMs() < sale.endsAtMs && isInLine((await views.fresh(sale.id)).entryOf(buyer.buyerId));
    return hasPlace ? this.submit(sale, { buyer, deadlineMs }) : tokens.accessTo(sale, buyer);
  }

  private async submit(sale: SaleRecord, errand: LineErrand): Promise<PurchaseAccess | Refusal> {
    const refusal = await this.services.desk.submit(sale.id, errand);
    return (
      refusal ??
      this.services.tokens.accessTo(sale, errand.buyer).catch((cause: unknown) => {
        throw new OutcomeUnknown('The line was changed, but could not be read again.', { cause });
      })
    );
  }
}
