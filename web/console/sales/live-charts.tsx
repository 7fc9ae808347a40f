import type { JSX } from 'preact';
import { count, sum, words } from '../format.js';
import type { Activity } from '../generated.js';
import { Chart, type Sample } from '../parts/chart.js';
import { Facts, Problem } from '../parts/page.js';
import { totalUnitsOf } from './sale.js';
import type { Watched } from './watch-sale.js';

const MAX_STOCK_LINES = 6;
/** The totals are about a second old, so a rate over a shorter time would be unstable. */
const RATE_OVER_MS = 5000;

function Tiles({ sale, now, readings }: Watched): JSX.Element {
  const before = readings.find(({ atMs }) => atMs >= now.atMs - RATE_OVER_MS);
  function totalAndRate(total: (activity: Activity) => number): JSX.Element | undefined {
    if (!now.activity) return undefined;
    const perMs = before?.activity
      ? (total(now.activity) - total(before.activity)) / (now.atMs - before.atMs)
      : 0;
    const perSecond = Math.round(1000 * perMs);
    return (
      <>
        {count(total(now.activity))} {perSecond > 0 && <small>{count(perSecond)} a second</small>}
      </>
    );
  }
  return (
    <Facts
      kind="tiles"
      facts={{
        'Units left': (
          <>
            {count(totalUnitsOf(sale.items, 'remaining'))}{' '}
            <small>of {count(totalUnitsOf(sale.items, 'stock'))}</small>
          </>
        ),
        Orders: totalAndRate(({ orders }) => orders),
        'Buyers online': now.activity && count(now.activity.buyersOnline),
        Refusals: totalAndRate(({ refusals }) => sum(refusals.map((refusal) => refusal.count))),
      }}
    />
  );
}

export function LiveCharts(watched: Watched): JSX.Element {
  const { sale, now, readings } = watched;
  const stock = readings.map(({ atMs, remaining }) => ({
    atMs,
    values: sale.items.length > MAX_STOCK_LINES ? { 'All items': sum(Object.values(remaining)) } : remaining,
  }));
  const samplesOf = (valuesIn: (activity: Activity) => Sample['values']): Sample[] =>
    readings.flatMap(({ atMs, activity }) => (activity ? { atMs, values: valuesIn(activity) } : []));
  return (
    <>
      {!now.activity && (
        <Problem text="Orders, buyers and refusals cannot be counted just now. Redis may be down." />
      )}
      <Tiles {...watched} />
      <div class="pair">
        <Chart title="Stock" samples={stock} />
        <Chart title="Orders so far" samples={samplesOf(({ orders }) => ({ Orders: orders }))} />
        <Chart title="Buyers online" samples={samplesOf(({ buyersOnline }) => ({ Buyers: buyersOnline }))} />
        <Chart
          title="Refusals so far, by reason"
          empty={now.activity && 'No purchase has been refused.'}
          samples={samplesOf(({ refusals }) =>
            Object.fromEntries(refusals.map((refusal) => [words(refusal.code), refusal.count])),
          )}
        />
      </div>
    </>
  );
}
