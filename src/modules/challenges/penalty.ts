const FREE_MISSES = 5;
/** The wait after the last free miss. It doubles with each further one. */
const PENALTY_MS = 60_000;
/** Times the chance of a guess, so one miss among four choices costs a minute. */
const GUESS_PENALTY_MS = 240_000;

/** The wait after a buyer's last wrong answer. `chances` has, for each wrong answer, the chance that a blind guess was right. */
export function penaltyMsAfter(chances: number[]): number {
  const misses = chances.length;
  const guessable = chances.filter((chance) => chance > 0).length;
  return Math.max(
    misses < FREE_MISSES ? 0 : PENALTY_MS * 2 ** (misses - FREE_MISSES),
    GUESS_PENALTY_MS * (chances.at(-1) ?? 0) * 2 ** (guessable - 1),
  );
}
