/** The replies of one kind: how many, how fast they came, and how long each took. */
export class Tally {
  private readonly latenciesMs: number[] = [];
  private firstSentAtMs = Number.POSITIVE_INFINITY;
  private lastAnsweredAtMs = 0;

  record(sentAtMs: number, answeredAtMs: number): void {
    this.latenciesMs.push(answeredAtMs - sentAtMs);
    this.firstSentAtMs = Math.min(this.firstSentAtMs, sentAtMs);
    this.lastAnsweredAtMs = Math.max(this.lastAnsweredAtMs, answeredAtMs);
  }

  get count(): number {
    return this.latenciesMs.length;
  }

  /** From the first such request to the last such reply. */
  get perSecond(): number {
    return this.count && (1000 * this.count) / (this.lastAnsweredAtMs - this.firstSentAtMs);
  }

  percentileMs(percent: number): number {
    return (
      Float64Array.from(this.latenciesMs).sort()[Math.ceil((percent / 100) * this.count) - 1] ?? Number.NaN
    );
  }
}
