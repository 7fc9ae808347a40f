import { Agent } from 'undici';
import type { HttpReply, Post } from '../../client/api.js';

export type OnReply = (body: string, reply: HttpReply, sentAtMs: number) => void;

/** Shares a few connections among a whole crowd. A request's latency is measured from when it gets a connection. */
export class Transport {
  private readonly agent = new Agent({ headersTimeout: 15_000 });
  private waiting: (() => void)[] = [];
  private nextWaiter = 0;

  constructor(
    private freeConnections: number,
    private readonly onReply: OnReply,
  ) {}

  readonly post: Post = async (url, headers, body) => {
    if (this.freeConnections > 0) this.freeConnections--;
    else await new Promise<void>((resolve) => this.waiting.push(resolve));
    try {
      const { origin, pathname: path } = new URL(url);
      const sentAtMs = performance.now();
      const response = await this.agent.request({ origin, path, method: 'POST', headers, body });
      const reply = { status: response.statusCode, text: await response.body.text() };
      this.onReply(body, reply, sentAtMs);
      return reply;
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
