import type { Stoppable } from '../lifetime.js';
import { warnSparingly } from '../telemetry/log.js';
import { Loop } from './loop.js';

const SALES_AT_ONCE = 4;

export interface Sweeps {
  name: string;
  restMs: number;
  /** The sales that have work waiting. */
  find(): Promise<string[]>;
  /** Does one batch of a sale's work. */
  sweep(saleId: string): Promise<void>;
}

/** Background work that takes sale locks. The loop does not await a sweep, so a stuck lock delays only its own sale. */
export function startSweeps({ name, restMs, find, sweep }: Sweeps): Stoppable {
  const waiting = new Set<string>();
  const running = new Map<string, Promise<void>>();

  function startWaiting(): void {
    for (const saleId of waiting) {
      if (running.size === SALES_AT_ONCE) return;
      waiting.delete(saleId);
      if (!running.has(saleId)) running.set(saleId, run(saleId));
    }
  }

  async function run(saleId: string): Promise<void> {
    try {
      await sweep(saleId);
      if (waiting.size === 0) loop.wake();
    } catch (error) {
      warnSparingly(`${name} failed and will try again`, error);
    }
    running.delete(saleId);
    startWaiting();
  }

  const loop = new Loop(name, async () => {
    for (const saleId of await find()) waiting.add(saleId);
    startWaiting();
    return restMs;
  }).wake();

  return {
    async stop() {
      await loop.stop();
      waiting.clear();
      await Promise.all(running.values());
    },
  };
}
