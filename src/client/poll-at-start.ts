import type { AccessWatch } from './access-watch.js';
import type { ServerClock } from './server-clock.js';

const WITHOUT_SOCKET_MS = 150;
/** Well past the time that the largest crowd takes to be sent its tokens. */
const SOCKET_OVERDUE_MS = 2500;

/** Asks for the token at the start if no socket brings it, so that a blocked or dead one costs little. Returns how to stop. */
export function pollAtStart(access: AccessWatch, clock: ServerClock, startsAt: string): () => void {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const stopCountdown = clock.countDown(startsAt, (secondsLeft) => {
    clearTimeout(timer);
    if (secondsLeft > 0) return;
    const delayMs = (access.isLive ? SOCKET_OVERDUE_MS : WITHOUT_SOCKET_MS) * (1 + Math.random());
    timer = setTimeout(() => access.current?.state === 'WAITING_FOR_START' && access.poll(), delayMs);
  });
  return () => {
    stopCountdown();
    clearTimeout(timer);
  };
}
