import { log } from './telemetry/log.js';

/** A turn also ends after this many requests, so that clients and stores have work while the rest are read. Under a flood that can take seconds. */
const MAX_REQUESTS_PER_TURN = 48;

let due: (() => void)[] = [];
let requests = 0;

function endTurn(): void {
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
export function atEndOfTurn(task: () => void): void {
  if (due.push(task) === 1) setImmediate(endTurn);
}

export function countRequest(): void {
  if (due.length > 0 && ++requests === MAX_REQUESTS_PER_TURN) process.nextTick(endTurn);
}
