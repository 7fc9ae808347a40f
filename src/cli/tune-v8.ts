import { executionAsyncResource } from 'node:async_hooks';
import { setFlagsFromString } from 'node:v8';

const kept: object[] = [];

/** For a process that serves many short requests. */
export function tuneV8(): void {
  // Once a burst has kept some requests waiting, V8 would make all later ones in its old space, where each dead one
  // keeps its young garbage alive. Collections then take five times as long.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // In a rush every core is busy, so a collection would wait for its helper threads. Nor is there idle time to start one early.
  setFlagsFromString('--no-parallel-scavenge');
  setFlagsFromString('--no-minor-gc-task');
  // A full collection that finds no tick alive drops their shape, and every later `nextTick` is ten times slower.
  process.nextTick(() => kept.push(executionAsyncResource()));
}
