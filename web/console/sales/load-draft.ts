import { ask, askAll } from '../api.js';
import { GET_QUESTIONS, GET_SALE_SETTINGS } from '../generated.js';
import { type Draft, draftOf } from './draft.js';

export async function loadDraft(id: string): Promise<{ initial: Draft; hasOpened: boolean }> {
  const { serverTime, questions } = await askAll(GET_QUESTIONS, { id });
  const sale = await ask(GET_SALE_SETTINGS, { id });
  if (!sale) throw new Error('There is no such sale.');
  return { initial: draftOf(sale, questions), hasOpened: sale.published && sale.startsAt <= serverTime };
}
