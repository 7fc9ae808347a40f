import type { VNode } from 'preact';
import type { Access, Sale, ServerClock } from '../../src/client/index.js';
import { Countdown } from './countdown.js';
import { useLanguage } from './language.js';

/** The buyer's place in a fair line, or the time left of their turn. */
export function LineStatus({
  clock,
  sale,
  access,
}: {
  clock: ServerClock;
  sale: Sale;
  access: Access;
}): VNode | null {
  const { words, locale } = useLanguage();
  if (access.state === 'GRANTED' && access.expiresAt && !sale.pausedAt)
    return (
      <div class="deadline">
        <Countdown clock={clock} label={words.turnEndsIn} until={access.expiresAt} />
      </div>
    );
  if (access.state !== 'IN_LINE' || access.position === null) return null;
  return (
    <div class="deadline">
      <p class="countdown">
        <span>{words.placeInLine}</span> <strong>{access.position.toLocaleString(locale)}</strong>
      </p>
      {access.unitsLeft !== null && (
        <p class="row quiet">
          <span>{words.unitsLeft}</span> {access.unitsLeft.toLocaleString(locale)}
        </p>
      )}
    </div>
  );
}
