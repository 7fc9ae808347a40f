import { Arg, Mutation, Query, Resolver } from 'type-graphql';
import { Allow } from '../../api/roles.js';
import type { Stores } from '../../infra/stores.js';
import { CreationKey } from './create-once.js';
import { presentSale } from './present-sale.js';
import { readQuestions } from './questions.js';
import { requireSaleRow } from './read-sales.js';
import type { SaleRecord } from './records.js';
import type { SaleEditor } from './sale-editor.js';
import { SaleId } from './sale-id.js';
import { SaleChanges, SaleInput } from './sale-inputs.js';
import { Question, Sale } from './sale-types.js';

@Resolver()
export class SaleAdminResolver {
  constructor(
    private readonly stores: Stores,
    private readonly editor: SaleEditor,
  ) {}

  @Allow('SALES')
  @Query(() => [Question], { description: "Admin. A sale's question bank, with the answers." })
  async questions(@SaleId() saleId: string): Promise<Question[]> {
    const db = this.stores.backOfficeDb;
    await requireSaleRow(db, saleId);
    const questions = await readQuestions(db, saleId);
    return questions.map((question) => ({
      ...question,
      choices: question.choices.length ? question.choices : null,
    }));
  }

  @Allow('SALES')
  @Mutation(() => Sale, { description: 'Admin. Schedules a sale, or saves it as a draft.' })
  createSale(
    @Arg('input', () => SaleInput, { description: 'The sale.' }) input: SaleInput,
    @CreationKey() idempotencyKey?: string,
  ): Promise<Sale> {
    return this.present(this.editor.create(input, idempotencyKey));
  }

  @Allow('SALES')
  @Mutation(() => Sale, {
    description: 'Admin. Once a sale is open, changes that conflict with its orders are refused.',
  })
  updateSale(
    @SaleId() saleId: string,
    @Arg('input', () => SaleChanges, { description: 'What to change.' }) input: SaleChanges,
  ): Promise<Sale> {
    return this.present(this.editor.update(saleId, input));
  }

  @Allow('SALES')
  @Mutation(() => Sale, {
    description: 'Admin. No order commits after the reply. Also stops the clocks of holds and turns.',
  })
  pauseSale(@SaleId() saleId: string): Promise<Sale> {
    return this.present(this.editor.pause(saleId));
  }

  @Allow('SALES')
  @Mutation(() => Sale, {
    description: 'Admin. Ends a pause, and extends each hold and turn by the length of the pause.',
  })
  resumeSale(@SaleId() saleId: string): Promise<Sale> {
    return this.present(this.editor.resume(saleId));
  }

  @Allow('SALES')
  @Mutation(() => Sale, { description: 'Admin. Ends the sale now, permanently. Its orders stay.' })
  endSale(@SaleId() saleId: string): Promise<Sale> {
    return this.present(this.editor.end(saleId));
  }

  private async present(change: Promise<SaleRecord>): Promise<Sale> {
    return presentSale(await change, this.stores.clock.nowMs(), 'admin');
  }
}
