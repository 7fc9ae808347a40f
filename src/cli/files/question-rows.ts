import {
  MAX_QUESTIONS,
  type QuestionInput,
  type QuestionRecord,
  questionRule,
} from '../../modules/catalog/index.js';
import { readEach, uniqueKeyCheck, validated } from './entries.js';
import { readTable } from './table.js';
import type { Reading } from './text-file.js';

const LAYOUT = {
  columns: {
    question: { header: /^(question|prompt|题目|问题)$/, isRequired: true },
    answer: {
      header: /^((correct|right)?answers?|(正确)?答案)\d*$/,
      isRequired: true,
      repeats: true,
      // Beside "Correct answer", "Answer 1" and "Answer 2" are likely to be choices, and most of them wrong.
      findProblem: (headers: string[]) =>
        new Set(headers.map((header) => /^(correct|right|正确)/.test(header))).size > 1
          ? 'it has columns both for answers and for the correct answer; if the former are choices, name them Choice 1, Choice 2 and so on'
          : undefined,
    },
    choice: { header: /^(choices?|options?|选项)(\d*|[a-z])$/, repeats: true },
  },
  maxRows: MAX_QUESTIONS,
};

const listIn = (cells: string[]): string[] =>
  cells
    .flatMap((cell) => cell.split('|'))
    .map((entry) => entry.trim())
    .filter(Boolean);

export const asInput = ({ choices, ...question }: QuestionRecord): QuestionInput => ({
  ...question,
  choices: choices.length > 0 ? choices : null,
});

export async function readQuestionTable(path: string, reading: Reading): Promise<QuestionRecord[]> {
  const requireNew = uniqueKeyCheck('question');
  return readEach(await readTable(path, LAYOUT, reading), (row) => {
    const given = asInput({
      prompt: row.text('question') ?? '',
      answers: listIn(row.texts('answer')),
      choices: listIn(row.texts('choice')),
    });
    const question = validated(questionRule, given, { prompt: 'question' });
    requireNew(question.prompt, row);
    return question;
  });
}
