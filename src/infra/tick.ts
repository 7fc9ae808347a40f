import { log } from './telemetry/log.js';

/** A turn also ends after this many requests, so that clients and stores have work while the rest are read. Under a flood that can take seconds. */
const MAX_REQUESTS_PER_TICK = 48;

let due: (() => void)[] = [];
let requests = 0;

function endTick(): void {
  const tasks = due;
  due = [];
  requests = 0;
  for (const task of tasks) {
    try {
      task();
    } catch (error) {
      log.error({ err: error }, 'A request failed');
    }
  }
}

/** Runs `task` once what has arrived together has been read. An idle process does so at once. */
export function atEndOfTick(task: () => void): void {
  if (due.push(task) === 1) setImmediate(endTick);
}

export function countRequest(): void {
  if (due.length > 0 && ++requests === MAX_REQUESTS_PER_TICK) process.nextTick(endTick);
}
