import { readQuestions, takeSaleLock } from '../../modules/catalog/index.js';
import { quoted } from './entries.js';
import type { Import } from './import.js';
import { merge } from './merge.js';
import { asInput, readQuestionTable } from './question-rows.js';

export const importQuestions: Import = async ({ writer, sale, path, reading, replace }) => {
  const questions = await readQuestionTable(path, reading);
  if (sale.challenge !== 'QUIZ')
    reading.note(`The sale's challenge is ${sale.challenge}, so buyers get no questions until it is QUIZ.`);
  return writer.change(async (tx, editor) => {
    await takeSaleLock(tx, sale.id);
    const { entries, differs, report } = merge(await readQuestions(tx, sale.id), questions, {
      keyOf: ({ prompt }) => prompt,
      describe: ({ prompt, answers }) => `${quoted(prompt)}: ${answers.map(quoted).join(' or ')}`,
      replace,
    });
    // Storing the same questions again would invalidate the challenges that buyers already have.
    if (differs) await editor.update(sale.id, { questions: entries.map(asInput) });
    return report;
  });
};
