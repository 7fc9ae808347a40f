import { ask, askAll } from '../api.js';
import { type Draft, draftOf } from './draft.js';
import { type Question, SALE, type Sale } from './sale.js';

const QUESTIONS = 'query ($id: ID!) { serverTime questions(saleId: $id) { prompt answers choices } }';

export async function loadDraft(id: string): Promise<{ initial: Draft; hasOpened: boolean }> {
  const { serverTime, questions } = await askAll<{ serverTime: string; questions: Question[] }>(QUESTIONS, {
    id,
  });
  const sale = await ask<Sale>(SALE, { id });
  return { initial: draftOf(sale, questions), hasOpened: sale.published && sale.startsAt <= serverTime };
}
