const FREE_WRONG_ANSWERS = 5;
/** The wait after the last free wrong answer. It doubles with each further one. */
const PENALTY_MS = 60_000;
/** Multiplied by the chance of a right guess, so one wrong answer among four choices costs a minute. */
const GUESS_PENALTY_MS = 240_000;

/** The wait after a buyer's last wrong answer. `chances` has, for each wrong answer, the chance that a blind guess was right. */
export function penaltyMsAfter(chances: number[]): number {
  const wrongCount = chances.length;
  const guessable = chances.filter((chance) => chance > 0).length;
  return Math.max(
    wrongCount < FREE_WRONG_ANSWERS ? 0 : PENALTY_MS * 2 ** (wrongCount - FREE_WRONG_ANSWERS),
    GUESS_PENALTY_MS * (chances.at(-1) ?? 0) * 2 ** (guessable - 1),
  );
}
