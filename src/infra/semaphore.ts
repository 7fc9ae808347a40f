/** Lets `permits` callers in at a time. The others wait in order, each for at most `waitMs`. */
export class Semaphore {
  private readonly waiters = new Set<() => void>();

  constructor(
    private permits: number,
    private readonly waitMs: number,
  ) {}

  async acquire(): Promise<void> {
    if (this.permits > 0) return void this.permits--;
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        this.waiters.delete(admit);
        reject(new Error(`Nothing became free in ${this.waitMs} ms.`));
      }, this.waitMs);
      const admit = (): void => {
        this.waiters.delete(admit);
        clearTimeout(timer);
        resolve();
      };
      this.waiters.add(admit);
    });
  }

  release(): void {
    const [admit] = this.waiters;
    if (admit) admit();
    else this.permits++;
  }
}
