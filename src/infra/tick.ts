import { log } from './telemetry/log.js';

/** Tasks also run after this many requests. Reading a whole flood can take seconds, and clients and stores would sit idle. */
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
