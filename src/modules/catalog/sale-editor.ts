import { badInput } from '../../api/errors.js';
import { checked } from '../../api/input.js';
import { type Db, Prisma, type Tx } from '../../infra/postgres/database.js';
import { transact } from '../../infra/postgres/transact.js';
import type { Catalog } from './catalog.js';
import { createOnce } from './create-once.js';
import { digestedTerms } from './input-digest.js';
import type { QuestionRecord } from './questions.js';
import { readSale } from './read-sales.js';
import { type Downtime, outageStartMs, phaseOf, type SaleRecord } from './records.js';
import type { SaleChanges, SaleInput } from './sale-inputs.js';
import { withSaleLock } from './sale-lock.js';
import {
  type ItemTerms,
  requireFairToBuyers,
  requireFairToEntrants,
  requirePlainIfRehearsal,
  requireProducts,
  requireQuestions,
  requireStaysEnded,
  requireWindow,
  saleRule,
} from './sale-rules.js';

/** Extends the sale's holds and turns by the length of the downtime. Runs under the sale's lock. */
export type PostponeDeadlines = (tx: Tx, saleId: string, downtime: Downtime) => Promise<void>;

/** Gives each item, by SKU, the stock that it starts with. The inventory module owns the counters. */
type SetInitialStock = (tx: Tx, saleId: string, items: ItemTerms[]) => Promise<void>;

interface LockedSale {
  sale: SaleRecord;
  nowMs: number;
}

const positioned = <T>(entries: T[]): (T & { position: number })[] =>
  entries.map((entry, position) => ({ ...entry, position }));

const toItemRows = (items: ItemTerms[]) =>
  positioned(items).map(({ stock: _stock, label = null, ...item }) => ({ ...item, label }));

/** Items are matched by SKU, so an item that stays in the list keeps its id. */
async function replaceItems(tx: Tx, saleId: string, items: ItemTerms[]): Promise<void> {
  await requireProducts(tx, items);
  await tx.saleItem.deleteMany({ where: { saleId, sku: { notIn: items.map((item) => item.sku) } } });
  for (const item of toItemRows(items)) {
    const data = { ...item, saleId };
    await tx.saleItem.upsert({
      where: { saleId_sku: { saleId, sku: item.sku } },
      create: data,
      update: data,
    });
  }
}

async function replaceQuestions(tx: Tx, saleId: string, questions: QuestionRecord[]): Promise<void> {
  await tx.question.deleteMany({ where: { saleId } });
  await tx.question.createMany({ data: positioned(questions).map((question) => ({ ...question, saleId })) });
}

/** The admin's changes to sales. */
export class SaleEditor {
  constructor(
    private readonly db: Db,
    private readonly catalog: Pick<Catalog, 'edit'>,
    private readonly onResume: PostponeDeadlines,
    private readonly setInitialStock: SetInitialStock,
    /** The kinds of challenge that this configuration can issue. */
    private readonly challengeKinds: string[],
  ) {}

  async create(input: SaleInput, key?: string | null): Promise<SaleRecord> {
    const terms = checked('input', saleRule, input);
    const { items, questions, presale, ...settings } = terms;
    this.requireConfigured(terms.challenge);
    requirePlainIfRehearsal(terms);
    requireWindow(terms.startsAt.getTime(), terms.endsAt.getTime());
    requireQuestions(terms.challenge, questions?.length ?? 0);
    await requireProducts(this.db, items);
    const data = {
      ...settings,
      presale: presale ?? undefined,
      items: { createMany: { data: toItemRows(items) } },
      questions: { createMany: { data: positioned(questions ?? []) } },
    };
    const { id } = await this.catalog.edit(
      createOnce(key, digestedTerms(terms), {
        find: (idempotencyKey) => this.db.sale.findUnique({ where: { idempotencyKey } }),
        create: (columns) =>
          transact(this.db, async (tx) => {
            const sale = await tx.sale.create({ data: { ...data, ...columns } });
            await this.setInitialStock(tx, sale.id, items);
            return sale;
          }),
      }),
    );
    return readSale(this.db, id);
  }

  update(saleId: string, input: SaleChanges): Promise<SaleRecord> {
    const changes = checked('input', saleRule.partial(), input);
    const { items, questions, presale, ...settings } = changes;
    if (changes.challenge) this.requireConfigured(changes.challenge);
    return this.change(saleId, async (tx, { sale, nowMs }) => {
      const hasOpened = sale.published && sale.startsAtMs <= nowMs;
      if (phaseOf(sale, nowMs) === 'ENDED') requireStaysEnded(sale, changes);
      if (hasOpened) requireFairToBuyers(sale, changes, nowMs);
      const { checkout = sale.checkout, admission = sale.admission } = changes;
      requirePlainIfRehearsal({ isRehearsal: sale.isRehearsal, checkout, admission });
      await requireFairToEntrants(tx, sale, changes);
      if (changes.startsAt || changes.endsAt) {
        requireWindow(
          changes.startsAt?.getTime() ?? sale.startsAtMs,
          changes.endsAt?.getTime() ?? sale.endsAtMs,
        );
      }
      if (changes.published && !sale.published && (changes.endsAt?.getTime() ?? sale.endsAtMs) <= nowMs) {
        throw badInput('input.endsAt', 'must be in the future for a draft to be published');
      }
      if (items) await replaceItems(tx, saleId, items);
      if (items && !hasOpened) await this.setInitialStock(tx, saleId, items);
      if (questions) await replaceQuestions(tx, saleId, questions);
      requireQuestions(changes.challenge ?? sale.challenge, await tx.question.count({ where: { saleId } }));
      return {
        ...settings,
        presale: presale === null ? Prisma.DbNull : presale,
        presaleVersion: { increment: presale === undefined ? 0 : 1 },
        termsVersion: { increment: hasOpened ? 0 : 1 },
        quizVersion: { increment: questions ? 1 : 0 },
      };
    });
  }

  pause(saleId: string): Promise<SaleRecord> {
    return this.change(saleId, async (_tx, { sale, nowMs }) => {
      if (sale.pausedAtMs !== null) return {};
      if (phaseOf(sale, nowMs) === 'ENDED') throw badInput('saleId', 'names a sale that has ended');
      return { pausedAt: new Date(nowMs) };
    });
  }

  resume(saleId: string): Promise<SaleRecord> {
    return this.change(saleId, (tx, locked) => this.endPause(tx, locked));
  }

  end(saleId: string): Promise<SaleRecord> {
    return this.change(saleId, async (tx, locked) => {
      const { sale, nowMs } = locked;
      if (!sale.published)
        throw badInput('saleId', 'names a draft, which never opens unless it is published');
      return { ...(await this.endPause(tx, locked)), endsAt: new Date(Math.min(sale.endsAtMs, nowMs)) };
    });
  }

  private requireConfigured(kind: string): void {
    if (this.challengeKinds.includes(kind)) return;
    throw badInput(
      'input.challenge',
      `needs FLASHGATE_${kind}_SITE_KEY and FLASHGATE_${kind}_SECRET to be set`,
    );
  }

  private async endPause(tx: Tx, { sale, nowMs }: LockedSale): Promise<Prisma.SaleUpdateInput> {
    const fromMs = sale.pausedAtMs;
    if (fromMs === null) return {};
    // If an outage is still to be credited, stop at its start, so that no time is credited twice.
    const outageMs = outageStartMs(sale, nowMs);
    const toMs = outageMs === undefined ? nowMs : Math.max(outageMs, fromMs);
    await this.onResume(tx, sale.id, { fromMs, toMs, actor: 'ADMIN' });
    return { pausedAt: null };
  }

  private change(
    saleId: string,
    decide: (tx: Tx, locked: LockedSale) => Promise<Prisma.SaleUpdateInput>,
  ): Promise<SaleRecord> {
    return this.catalog.edit(
      withSaleLock(this.db, saleId, async (tx, nowMs) => {
        const data = await decide(tx, { sale: await readSale(tx, saleId), nowMs });
        await tx.sale.update({ where: { id: saleId }, data, select: { id: true } });
        return readSale(tx, saleId);
      }),
    );
  }
}
