import type { History, Span } from './history.js';
import type { Lapse, Records } from './records.js';
import { DEADLINE_MS } from './shop.js';

// The seventh promise. Outages are known from the faults that caused them, and not from the server's own record.

/** A shorter outage does not extend deadlines. */
const SHORTEST_OUTAGE_MS = 2000;
/** Nodes record twice a second that they serve, so they know of an outage's start only this exactly. */
const PRECISION_MS = 700;
/** For every node to learn that the entrance is shut, or who has a new hold or turn. */
const NOTICE_MS = 1000;

function merged(spans: Span[]): Span[] {
  const result: Span[] = [];
  for (const span of spans.toSorted((a, b) => a.fromMs - b.fromMs)) {
    const last = result.at(-1);
    if (last && span.fromMs <= last.toMs) last.toMs = Math.max(last.toMs, span.toMs);
    else result.push({ ...span });
  }
  return result;
}

const overlapOf = (a: Span, b: Span): Span => ({
  fromMs: Math.max(a.fromMs, b.fromMs),
  toMs: Math.min(a.toMs, b.toMs),
});

const lengthOf = ({ fromMs, toMs }: Span): number => Math.max(toMs - fromMs, 0);

function* cutShort(lapses: Lapse[], { outages }: History): Iterable<string> {
  const owed = merged(outages)
    .map(({ fromMs, toMs }) => ({ fromMs: fromMs + PRECISION_MS, toMs }))
    .filter((outage) => lengthOf(outage) > SHORTEST_OUTAGE_MS);
  for (const lapse of lapses) {
    const lostMs = owed.reduce((sum, outage) => sum + lengthOf(overlapOf(lapse, outage)), 0);
    const hadMs = Math.round(lengthOf(lapse) - lostMs);
    if (hadMs < DEADLINE_MS)
      yield `${lapse.name} ran out after ${hadMs} of its ${DEADLINE_MS} ms. An outage took ${Math.round(lostMs)} ms.`;
  }
}

/** A busy node can also refuse a call. So this reports a buyer only if all their calls were refused, on several nodes. */
function* lockedOut(lapses: Lapse[], { shutEntrances, calls }: History): Iterable<string> {
  for (const lapse of lapses) {
    for (const { fromMs, toMs } of shutEntrances.map((shut) => overlapOf(lapse, shut))) {
      const tries = calls.filter(
        ({ buyerId, op, sentAtMs, doneAtMs }) =>
          buyerId === lapse.buyerId && op !== 'pay' && sentAtMs >= fromMs + NOTICE_MS && doneAtMs <= toMs,
      );
      if (new Set(tries.map(({ url }) => url)).size > 1 && tries.every((call) => call.wasTurnedAway))
        yield `${lapse.name} ran out while the entrance turned its buyer away ${tries.length} times.`;
    }
  }
}

export function* lostPlaces(history: History, { lapses }: Records): Iterable<string> {
  yield* cutShort(lapses, history);
  yield* lockedOut(lapses, history);
}
