import type { Metric } from 'prom-client';
import { registry } from './metrics.js';

const BUCKET_SECONDS = [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, Number.POSITIVE_INFINITY];

interface Sample {
  metricName?: string;
  labels: object;
  value: number;
}

const byField = new Map<string, CallStats>();

/** One root field's calls, in plain numbers. prom-client's own counters hash their labels at each call, which slows down refusals. */
export class CallStats {
  readonly outcomes = new Map<string, number>();
  readonly buckets = BUCKET_SECONDS.map(() => 0);
  seconds = 0;

  static of(field: string): CallStats {
    if (!byField.has(field)) byField.set(field, new CallStats());
    return byField.get(field) as CallStats;
  }

  note(outcome: string, seconds: number): void {
    this.outcomes.set(outcome, (this.outcomes.get(outcome) ?? 0) + 1);
    this.seconds += seconds;
    (this.buckets[BUCKET_SECONDS.findIndex((bound) => seconds <= bound)] as number)++;
  }
}

function register(name: string, type: string, help: string, samplesOf: (stats: CallStats) => Sample[]): void {
  const values = (): Sample[] =>
    [...byField].flatMap(([field, stats]) =>
      stats.outcomes.size > 0
        ? samplesOf(stats).map((sample) => ({ ...sample, labels: { field, ...sample.labels } }))
        : [],
    );
  const metric = { name, get: async () => ({ name, type, help, aggregator: 'sum', values: values() }) };
  registry.registerMetric(metric as unknown as Metric);
}

register('flashgate_calls_total', 'counter', 'Root fields that ran, by their outcome.', ({ outcomes }) =>
  Array.from(outcomes, ([outcome, value]) => ({ labels: { outcome }, value })),
);

const HISTOGRAM = 'flashgate_call_seconds';
register(HISTOGRAM, 'histogram', 'How long root fields took.', ({ buckets, seconds }) => {
  let calls = 0;
  const upTo = BUCKET_SECONDS.map((bound, index) => {
    calls += buckets[index] as number;
    return {
      metricName: `${HISTOGRAM}_bucket`,
      labels: { le: Number.isFinite(bound) ? bound : '+Inf' },
      value: calls,
    };
  });
  return [
    ...upTo,
    { metricName: `${HISTOGRAM}_sum`, labels: {}, value: seconds },
    { metricName: `${HISTOGRAM}_count`, labels: {}, value: calls },
  ];
});
