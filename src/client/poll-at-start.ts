import type { AccessWatch } from './access-watch.js';
import type { Connection } from './connection.js';
import type { ServerClock } from './server-clock.js';

const WITHOUT_SOCKET_MS = 150;
/** Much longer than the server needs to send tokens to the largest crowd. */
const SOCKET_OVERDUE_MS = 2500;

/** Polls for the token at the start if the socket does not deliver it. Returns a function that cancels this. */
export function pollAtStart(
  access: AccessWatch,
  connection: Connection,
  clock: ServerClock,
  startsAt: string,
): () => void {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const stopCountdown = clock.countDown(startsAt, (secondsLeft) => {
    clearTimeout(timer);
    if (secondsLeft > 0) return;
    const delayMs = (access.isLive ? SOCKET_OVERDUE_MS : WITHOUT_SOCKET_MS) * (1 + Math.random());
    timer = setTimeout(() => {
      if (access.current?.state !== 'WAITING_FOR_START') return;
      connection.isInDoubt = true;
      access.poll();
    }, delayMs);
  });
  return () => {
    stopCountdown();
    clearTimeout(timer);
  };
}
