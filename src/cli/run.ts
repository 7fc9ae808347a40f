import { InvalidArgumentError } from 'commander';
import { SetupError } from '../infra/errors.js';
import { type OnStop, startInSteps } from '../infra/lifetime.js';
import { tuneV8 } from './tune-v8.js';

export const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

/** Starts something, keeps it up until a signal, then stops it in order and exits. */
export async function runUntilSignal(start: (onStop: OnStop) => Promise<void>): Promise<never> {
  tuneV8();

  // `on`, not `once`: under npm a Ctrl-C arrives twice, from the terminal and from npm.
  let isUp = false;
  const signalled = new Promise((resolve) => {
    for (const signal of STOP_SIGNALS) process.on(signal, () => (isUp ? resolve(signal) : process.exit(130)));
  });
  // npm cannot forward a kill -9, so stop when the parent is gone. Otherwise the server would keep its port.
  const parent = process.ppid;
  if (process.env.npm_lifecycle_event)
    setInterval(() => process.ppid !== parent && process.emit('SIGTERM'), 100).unref();
  const running = await startInSteps(async (onStop) => ({ started: await start(onStop) }));
  isUp = true;
  await signalled;
  await running.stop();
  process.exit(0);
}

/** Runs something for at most `seconds`, or until a signal, and then undoes its steps. */
export async function runBounded<Result extends object>(
  seconds: number,
  work: (onStop: OnStop) => Promise<Result>,
): Promise<Result> {
  const interrupted = new Promise<never>((_resolve, reject) => {
    setTimeout(() => reject(new SetupError(`Gave up after ${seconds} s.`)), seconds * 1000);
    for (const signal of STOP_SIGNALS) process.on(signal, () => reject(new SetupError('Interrupted.')));
  });
  const result = await startInSteps((onStop) => Promise.race([work(onStop), interrupted]));
  await result.stop();
  return result;
}

export function exitWith(error: unknown): never {
  console.error(error instanceof SetupError ? error.message : error);
  process.exit(1);
}

export const wholeNumber =
  (min: number, max: number) =>
  (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${min} to ${max}.`);
  };
