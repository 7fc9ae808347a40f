import type { Result } from './harness.js';
import type { ServerName } from './servers.js';
import { SERVERS } from './servers.js';
import type { Workload } from './workloads.js';

export type Runs = Partial<Record<ServerName, Result[]>>;

export const median = (values: number[]): number =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? Number.NaN;
const medianOf = (results: Result[], field: keyof Result): number =>
  median(results.flatMap((result) => result[field] ?? []));

export function figure(value: number): string {
  if (Number.isNaN(value)) return '';
  return value >= 100 ? Math.round(value).toLocaleString('en') : value.toPrecision(value >= 10 ? 3 : 2);
}

export const row = (name: string, cells: string[]): string =>
  name.padEnd(28) + cells.map((cell) => cell.padStart(11)).join('');

/** How many times better Flashgate did than `name`, between the medians. */
export function leadOver(name: ServerName, { unit }: Workload, runs: Runs): number {
  const ratio = medianOf(runs.flashgate ?? [], 'value') / medianOf(runs[name] ?? [], 'value');
  return unit === '/s' ? ratio : 1 / ratio;
}

/** Returns the targets that were missed. */
export function printWorkload(workload: Workload, runs: Runs): string[] {
  console.log(
    `\n${row(workload.title, [workload.unit, 'least', 'most', 'p50 ms', 'p99 ms', 'CPU µs', 'wasted', 'to stores', 'our lead', 'target'])}`,
  );
  return (Object.entries(runs) as [ServerName, Result[]][]).flatMap(([name, results]) => {
    const values = results.map(({ value }) => value);
    const [lead, target] = [leadOver(name, workload, runs), workload.targets[name]];
    const medians = (['p50Ms', 'p99Ms', 'cpuUs', 'wasted', 'storeCalls'] as const).map((field) =>
      medianOf(results, field),
    );
    const cells = [median(values), Math.min(...values), Math.max(...values), ...medians].map(figure);
    console.log(
      row(`  ${SERVERS[name].title}`, [
        ...cells,
        name === 'flashgate' ? '' : `${lead.toFixed(2)}x`,
        target ? `${target.toFixed(2)}x` : '',
      ]),
    );
    return target && !(lead >= target)
      ? `${workload.title}: ${lead.toFixed(2)}x ${SERVERS[name].title}, and the target is ${target.toFixed(2)}x.`
      : [];
  });
}
