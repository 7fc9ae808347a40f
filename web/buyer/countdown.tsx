import type { VNode } from 'preact';
import type { Sale, SaleState, ServerClock } from '../../src/client/index.js';
import { useSecondsUntil } from './hooks.js';
import { useLanguage } from './language.js';

const DAY_SECONDS = 86_400;
const twoDigits = (value: number): string => String(Math.floor(value)).padStart(2, '0');

interface Props {
  clock: ServerClock;
  label: string;
  until: string;
}

export function Countdown({ clock, label, until }: Props): VNode {
  const { words } = useLanguage();
  const left = useSecondsUntil(clock, until);
  const parts = [(left % DAY_SECONDS) / 3600, (left % 3600) / 60, left % 60].slice(left < 3600 ? 1 : 0);
  return (
    <p class="countdown">
      <span>{label}</span>{' '}
      <strong role="timer">
        {left >= DAY_SECONDS && `${words.days(Math.floor(left / DAY_SECONDS))} `}
        {parts.map(twoDigits).join(':')}
      </strong>
    </p>
  );
}

/** The token can arrive ahead of the sale's own update. */
export const phaseOf = (sale: Sale, access: SaleState['access']): Sale['phase'] =>
  sale.phase === 'SCHEDULED' && access?.state === 'GRANTED' ? 'OPEN' : sale.phase;

export function SaleBanner({
  clock,
  sale,
  phase,
}: {
  clock: ServerClock;
  sale: Sale;
  phase: Sale['phase'];
}): VNode {
  const { words, time } = useLanguage();
  if (phase === 'SCHEDULED')
    return (
      <div class="banner">
        <Countdown clock={clock} label={words.startsIn} until={sale.startsAt} />
        <span>{time(sale.startsAt)}</span>
      </div>
    );
  const isSoldOut = sale.items.every((item) => item.availability === 'SOLD_OUT');
  if (phase === 'OPEN' && !isSoldOut)
    return (
      <div class="banner open">
        <Countdown clock={clock} label={words.endsIn} until={sale.endsAt} />
        <strong>{words.onNow}</strong>
      </div>
    );
  return (
    <div class="banner still">
      <strong>
        {{ ENDED: words.ended, OPEN: words.soldOut, PAUSED: words.paused, DRAFT: words.paused }[phase]}
      </strong>
    </div>
  );
}
