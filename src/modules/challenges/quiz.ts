import { randomInt } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { Unavailable } from '../../infra/errors.js';
import { andThen, type MaybePromise } from '../../infra/maybe-promise.js';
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

  createPuzzle(sale: SaleRecord, seed: Buffer): MaybePromise<ChallengeContent> {
    // Authors tend to put the right choice in the same place.
    return andThen(this.draw(sale, seed), ({ prompt, choices }) => ({
      prompt,
      choices: choices.length > 0 ? shuffled(choices) : undefined,
    }));
  }

  async checkAnswer(sale: SaleRecord, seed: Buffer, answer: string): Promise<boolean> {
    return (await this.draw(sale, seed)).answers.includes(normaliseAnswer(answer));
  }

  async chanceOfGuess(sale: SaleRecord, seed: Buffer): Promise<number> {
    const { answers, choices } = await this.draw(sale, seed);
    const right = choices.filter((choice) => answers.includes(normaliseAnswer(choice)));
    return choices.length === 0 ? 0 : right.length / choices.length;
  }

  private draw(sale: SaleRecord, seed: Buffer): MaybePromise<QuestionRecord> {
    const key = `${sale.id}:${sale.quizVersion}`;
    return andThen(
      this.banks.get(key) ?? this.banks.forceFetch(key, { context: sale.id }),
      (bank) =>
        bank[seed.readUInt32BE() % bank.length] ??
        Promise.reject(new Unavailable('The quiz has just been removed.')),
    );
  }
}
