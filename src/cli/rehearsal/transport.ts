import { Agent } from 'undici';
import type { Post } from '../../client/api.js';

/** Shares a few connections among a whole crowd. */
export class Transport {
  private readonly agent = new Agent({ headersTimeout: 15_000 });
  private waiting: (() => void)[] = [];
  private nextWaiter = 0;

  constructor(private freeConnections: number) {}

  readonly post: Post = async (url, headers, body) => {
    if (this.freeConnections > 0) this.freeConnections--;
    else await new Promise<void>((resolve) => this.waiting.push(resolve));
    try {
      const { origin, pathname: path } = new URL(url);
      const response = await this.agent.request({ origin, path, method: 'POST', headers, body });
      return { status: response.statusCode, text: await response.body.text() };
    } finally {
      this.release();
    }
  };

  close(): Promise<void> {
    return this.agent.destroy();
  }

  private release(): void {
    const waiter = this.waiting[this.nextWaiter++];
    if (waiter) return void waiter();
    this.freeConnections++;
    this.waiting = [];
    this.nextWaiter = 0;
  }
}
