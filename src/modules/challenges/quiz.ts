import { randomInt } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { Unavailable } from '../../infra/errors.js';
import type { Db } from '../../infra/postgres/database.js';
import { normaliseAnswer, type QuestionRecord, readQuestions, type SaleRecord } from '../catalog/index.js';
import type { ChallengeContent, OnDemandProvider } from './challenge-provider.js';

function shuffled<T>(entries: T[]): T[] {
  const result: T[] = [];
  for (const entry of entries) result.splice(randomInt(result.length + 1), 0, entry);
  return result;
}

export class Quiz implements OnDemandProvider {
  readonly isForPeople = true;
  private readonly banks: LRUCache<string, QuestionRecord[], string>;

  constructor(db: Db) {
    this.banks = new LRUCache({
      max: 1000,
      ignoreFetchAbort: true,
      fetchMethod: async (_key, _stale, { context: saleId }) =>
        (await readQuestions(db, saleId)).map((question) => ({
          ...question,
          answers: question.answers.map(normaliseAnswer),
        })),
    });
  }

  async createPuzzle(sale: SaleRecord, seed: Buffer): Promise<ChallengeContent> {
    const { prompt, choices } = await this.draw(sale, seed);
    // Authors tend to put the right choice in the same place.
    return { prompt, choices: choices.length > 0 ? shuffled(choices) : undefined };
  }

  async checkAnswer(sale: SaleRecord, seed: Buffer, answer: string): Promise<boolean> {
    return (await this.draw(sale, seed)).answers.includes(normaliseAnswer(answer));
  }

  async chanceOfGuess(sale: SaleRecord, seed: Buffer): Promise<number> {
    const { answers, choices } = await this.draw(sale, seed);
    const right = choices.filter((choice) => answers.includes(normaliseAnswer(choice)));
    return choices.length === 0 ? 0 : right.length / choices.length;
  }

  private async draw(sale: SaleRecord, seed: Buffer): Promise<QuestionRecord> {
    const bank = await this.banks.forceFetch(`${sale.id}:${sale.quizVersion}`, { context: sale.id });
    const question = bank[seed.readUInt32BE() % bank.length];
    if (!question) throw new Unavailable('The quiz has just been removed.');
    return question;
  }
}
