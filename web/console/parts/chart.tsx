import type { JSX } from 'preact';
import { clock, count } from '../format.js';
import { Card } from './page.js';

const MIN_SPAN_MS = 30_000;
/** A longer gap between samples breaks the line, so that it shows no values that were never read. */
const MAX_GAP_MS = 10_000;

export interface Sample {
  atMs: number;
  /** By series name. A missing value counts as 0. */
  values: Record<string, number>;
}

/** The smallest round number that is at least `value` and whose half is an integer. */
function roundAbove(value: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 10)) - 1);
  return power * ([10, 12, 16, 20, 30, 40, 60, 80].find((step) => step * power >= value) ?? 100);
}

/** A line chart over time. The legend gives the latest values as text, so the picture adds only their trend. */
export function Chart({
  title,
  samples,
  empty,
}: {
  title: string;
  samples: Sample[];
  empty?: string;
}): JSX.Element {
  const latest = samples.at(-1);
  const names = [...new Set(samples.flatMap(({ values }) => Object.keys(values)))];
  const fromMs = samples[0]?.atMs ?? Date.now();
  const toMs = Math.max(latest?.atMs ?? 0, fromMs + MIN_SPAN_MS);
  const top = roundAbove(Math.max(0, ...samples.flatMap(({ values }) => Object.values(values))));

  const pathOf = (name: string): string =>
    samples
      .map(({ atMs, values }, index) => {
        const point = `${(100 * (atMs - fromMs)) / (toMs - fromMs)} ${100 - (100 * (values[name] ?? 0)) / top}`;
        return atMs - (samples[index - 1]?.atMs ?? 0) > MAX_GAP_MS ? `M${point}h0` : `L${point}`;
      })
      .join('');

  return (
    <Card title={title}>
      <div class="chart" aria-hidden="true">
        <div class="scale">
          {[top, top / 2, 0].map((mark) => (
            <span key={mark}>{count(mark)}</span>
          ))}
        </div>
        <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
          <path class="rules" d="M0 0H100M0 50H100M0 100H100" />
          <g class="series">
            {names.map((name) => (
              <path key={name} d={pathOf(name)} />
            ))}
          </g>
        </svg>
        <div class="span">
          <span>{clock(fromMs)}</span>
          <span>{clock(toMs)}</span>
        </div>
      </div>
      <ul class="legend series">
        {names.map((name) => (
          <li key={name}>
            {name} <b>{count(latest?.values[name] ?? 0)}</b>
          </li>
        ))}
      </ul>
      {names.length === 0 && <small>{empty}</small>}
    </Card>
  );
}
