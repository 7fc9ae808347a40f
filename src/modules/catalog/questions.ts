import { z } from 'zod';
import { filledText, listOf } from '../../api/input.js';
import type { Tx } from '../../infra/postgres/database.js';

export interface QuestionRecord {
  prompt: string;
  answers: string[];
  /** Empty for a free-text question. */
  choices: string[];
}

const MAX_ANSWER_LENGTH = 200;

/** Normalises an answer, so that case, character width, spacing and invisible characters do not matter. */
export const normaliseAnswer = (answer: string): string =>
  answer
    .normalize('NFKC')
    .replace(/\p{Default_Ignorable_Code_Point}/gu, '')
    .replace(/\s+/g, ' ')
    .trim()
    .toUpperCase()
    .toLowerCase();

const answer = filledText(MAX_ANSWER_LENGTH).refine(normaliseAnswer, 'must not be blank');

export const questionRule = z
  .object({
    prompt: filledText(1000),
    answers: listOf(answer, 1, 20),
    choices: listOf(answer, 2, 20).nullish(),
  })
  .superRefine(({ answers, choices }, context) => {
    if (!choices) return;
    const offered = new Set(choices.map(normaliseAnswer));
    const addIssue = (field: string, message: string): void =>
      context.addIssue({ code: 'custom', path: [field], message });
    if (offered.size < choices.length) addIssue('choices', 'must all differ');
    if (!answers.some((right) => offered.has(normaliseAnswer(right))))
      addIssue('answers', 'must include one of the choices');
  })
  .transform(({ choices, ...rest }): QuestionRecord => ({ ...rest, choices: choices ?? [] }));

export function readQuestions(tx: Tx, saleId: string): Promise<QuestionRecord[]> {
  return tx.question.findMany({
    where: { saleId },
    orderBy: { position: 'asc' },
    select: { prompt: true, answers: true, choices: true },
  });
}
