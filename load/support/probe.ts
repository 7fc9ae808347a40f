// Loaded into a server with `node --expose-gc --import`. It answers its parent's questions about the process.

import { writeFileSync } from 'node:fs';
import type { Session } from 'node:inspector/promises';

let profiler: Session;

const answers = {
  /** The megabytes that are left after a collection. */
  memory(): number {
    globalThis.gc?.();
    const { heapUsed, external } = process.memoryUsage();
    return (heapUsed + external) / 1e6;
  },
  /** The megabytes that the operating system counts. */
  resident: (): number => process.memoryUsage.rss() / 1e6,
  /** The microseconds used so far. */
  cpu(): number {
    const { user, system } = process.cpuUsage();
    return user + system;
  },
  async startProfile(): Promise<void> {
    profiler = new (await import('node:inspector/promises')).Session();
    profiler.connect();
    await profiler.post('Profiler.enable');
    await profiler.post('Profiler.start');
  },
  async saveProfile(path: string): Promise<void> {
    writeFileSync(path, JSON.stringify((await profiler.post('Profiler.stop')).profile));
  },
};
export type Question = keyof typeof answers;

process.on('message', async ([question, argument]: [Question, string]) =>
  process.send?.((await answers[question](argument)) ?? 0),
);
process.channel?.unref();
