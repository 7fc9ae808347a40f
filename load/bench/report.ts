import type { Figures } from './harness.js';
import { SERVERS, type ServerName } from './servers.js';
import { type FigureName, TARGETS } from './targets.js';
import { WORKLOADS, type WorkloadName } from './workloads/index.js';

export interface Run {
  workload: WorkloadName;
  server: ServerName;
  figures: Figures;
}

export interface Verdict {
  label: string;
  measured: string;
  wanted: string;
  /** 1 is exactly the target, and more is better. */
  score: number;
}

export const median = (values: number[]): number =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? Number.NaN;

export function figure(value: number): string {
  if (Number.isNaN(value)) return '';
  return value >= 100 || Number.isInteger(value)
    ? Math.round(value).toLocaleString('en')
    : value.toPrecision(value >= 10 ? 3 : 2);
}

export const row = (name: string, cells: string[], [nameWidth, cellWidth] = [28, 11]): string =>
  name.padEnd(nameWidth) + cells.map((cell) => cell.padStart(cellWidth)).join('');

const valuesOf = (runs: Run[], [workload, server, name]: FigureName): number[] =>
  runs.flatMap((run) =>
    run.workload === workload && run.server === server ? (run.figures[name] ?? []) : [],
  );

function medianAndRange(values: number[]): string {
  const range = values.length > 1 ? ` (${figure(Math.min(...values))}–${figure(Math.max(...values))})` : '';
  return figure(median(values)) + range;
}

export function printWorkload(workload: WorkloadName, runs: Run[]): void {
  const own = runs.filter((run) => run.workload === workload);
  const servers = [...new Set(own.map((run) => run.server))];
  const print = (name: string, cellOf: (server: ServerName) => string): void =>
    console.log(row(name, servers.map(cellOf), [40, 26]));
  console.log();
  print(WORKLOADS[workload].title, (server) => SERVERS[server].title);
  for (const name of Object.keys(own[0]?.figures ?? {}))
    print(`  ${name}`, (server) => medianAndRange(valuesOf(own, [workload, server, name])));
}

/** Of the targets whose figures were measured. */
export const verdictsOf = (runs: Run[]): Verdict[] =>
  TARGETS.flatMap(({ label, of, over, bound, limit }) => {
    const value = median(valuesOf(runs, of)) / (over ? median(valuesOf(runs, over)) : 1);
    if (Number.isNaN(value)) return [];
    return {
      label,
      measured: over ? `${value.toFixed(2)}×` : figure(value),
      wanted: `${bound} ${limit}${over ? '×' : ''}`,
      score: bound === 'at least' ? value / limit : limit / value,
    };
  });

export function printVerdicts(verdicts: Verdict[]): void {
  console.log(`\n${row('Targets', ['measured', 'target'], [52, 15])}`);
  for (const { label, measured, wanted, score } of verdicts)
    console.log(row(`  ${label}`, [measured, wanted, score >= 1 ? 'met' : 'MISSED'], [52, 15]));
  console.log();
}
