import { warnSparingly } from '../telemetry/log.js';

const RETRY_MS = 250;

/** Background work that runs one step at a time. Each step returns the milliseconds to wait before the next. */
export class Loop {
  private timer?: NodeJS.Timeout;
  private running?: Promise<void>;
  private wokenMeanwhile = false;
  private stopped = false;

  constructor(
    private readonly name: string,
    private readonly step: () => Promise<number>,
  ) {}

  /** Runs a step now. If one is running, it may have read old data, so another runs right after it. */
  wake(): this {
    clearTimeout(this.timer);
    if (this.running) this.wokenMeanwhile = true;
    else if (!this.stopped) this.running = this.run();
    return this;
  }

  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    await this.running;
  }

  private async run(): Promise<void> {
    this.wokenMeanwhile = false;
    const restMs = await this.step().catch((error: unknown) => {
      warnSparingly(`${this.name} failed and will try again`, error);
      return RETRY_MS;
    });
    this.running = undefined;
    if (!this.stopped) this.timer = setTimeout(() => this.wake(), this.wokenMeanwhile ? 0 : restMs);
  }
}
