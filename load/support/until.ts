import { setTimeout as sleep } from 'node:timers/promises';

/** Waits for `test` to give something truthy, and returns that. An error counts as "not yet". */
export async function until<Value>(
  what: string,
  test: () => Value | Promise<Value>,
  withinMs = 60_000,
): Promise<NonNullable<Value>> {
  let lastError = '';
  for (const giveUpAtMs = performance.now() + withinMs; performance.now() < giveUpAtMs; await sleep(50)) {
    try {
      const value = await test();
      if (value) return value;
    } catch (error) {
      lastError = ` Last error: ${(error as Error).message}`;
    }
  }
  throw new Error(`Gave up after ${withinMs} ms waiting until ${what}.${lastError}`);
}
