import { Counter, Gauge, Histogram, Registry } from 'prom-client';

/** What this process counts. */
export const registry = new Registry();

const named = <Label extends string>(
  name: string,
  help: string,
  ...labelNames: Label[]
): { name: string; help: string; labelNames: Label[]; registers: Registry[] } => ({
  name: `flashgate_${name}`,
  help,
  labelNames,
  registers: [registry],
});

export const metrics = {
  calls: new Counter(named('calls_total', 'Root fields that ran, by their outcome.', 'field', 'outcome')),
  callSeconds: new Histogram({
    ...named('call_seconds', 'How long root fields took.', 'field'),
    buckets: [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5],
  }),
  batchSizes: new Histogram({
    ...named('batch_size', 'Entries in each batch that was written to Postgres.', 'kind'),
    buckets: [1, 4, 16, 64, 256, 500],
  }),
  turnedAway: new Counter(named('turned_away_total', 'Requests and sockets refused at the entrance.')),
  sockets: new Gauge(named('sockets', 'Open WebSockets.')),
  inFlight: new Gauge(named('in_flight', "Visitors' requests being worked on.")),
  loopDelaySeconds: new Gauge({
    ...named('loop_delay_seconds', 'How late the slowest event loop last was.'),
    aggregator: 'max',
  }),
  memoryBytes: new Gauge({
    ...named('memory_bytes', 'Resident memory.'),
    collect() {
      this.set(process.memoryUsage.rss());
    },
  }),
  cpuSeconds: new Counter({
    ...named('cpu_seconds_total', 'Processor time.'),
    collect() {
      const { user, system } = process.cpuUsage();
      this.reset();
      this.inc((user + system) / 1e6);
    },
  }),
  leaders: new Gauge(named('leaders', 'Processes that hold the lease.')),
  gatesRepaired: new Counter(
    named('gates_repaired_total', 'Gates that the reconciler found missing, behind or wrong.', 'found'),
  ),
};

// An alert on an increase misses the first event of a series that did not exist before.
for (const found of ['missing', 'behind', 'wrong']) metrics.gatesRepaired.inc({ found }, 0);
