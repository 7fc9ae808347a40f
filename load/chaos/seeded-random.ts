import { hash } from 'node:crypto';

/** A pseudo-random generator. The same name always gives the same sequence. */
export class SeededRandom {
  private draws = 0;

  constructor(private readonly name: string) {}

  /** A whole number from `min` to `max`. */
  between(min: number, max: number): number {
    return (
      min + (Number.parseInt(hash('sha1', `${this.name} ${this.draws++}`).slice(0, 8), 16) % (max - min + 1))
    );
  }

  pick<Choice>(choices: readonly Choice[]): Choice {
    return choices[this.between(0, choices.length - 1)] as Choice;
  }
}
