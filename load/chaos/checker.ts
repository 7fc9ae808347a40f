import type { ApiRequest, Call, History, Reply } from './history.js';
import { KEYED_OPS } from './history.js';
import { lostPlaces } from './lost-places.js';
import type { OrderRow, Records } from './records.js';
import { DEBIT, OPENING_BALANCE } from './shop.js';

// Compares what clients were told with what Postgres holds. It shares no code with the server, and trusts none of its counters.

/** Times are whole milliseconds, rounded in two places. */
const ROUNDING_MS = 2;
/** A repeated call may get these codes before it gets the original result. The last two mean that a reply was lost. */
const ALLOWED_BEFORE_REPLAY = ['UNAVAILABLE', 'RATE_LIMITED', 'OUTCOME_UNKNOWN', 'NETWORK'];

/** A change in Postgres, with the `op` and `subject` of the calls that could have made it. */
interface Effect {
  op: ApiRequest['op'];
  subject: string;
  atMs: number;
}

function effectsOf({ orders, debits, entries }: Records): Effect[] {
  const ofOrder = (order: OrderRow): Effect[] =>
    order.history.flatMap(({ event, version, at: atMs }): Effect | [] => {
      if (event === 'ORDER_CREATED')
        return { op: 'purchase', subject: `${order.buyer_id} ${order.idempotency_key}`, atMs };
      if (event === 'ORDER_PAID' && version > 1) return { op: 'pay', subject: order.id, atMs };
      return event === 'ORDER_CANCELLED' ? { op: 'cancel', subject: order.id, atMs } : [];
    });
  return [
    ...orders.flatMap(ofOrder),
    ...debits.map(
      (row): Effect => ({ op: 'debit', subject: `${row.buyer_id} ${row.idempotency_key}`, atMs: row.at }),
    ),
    ...entries.map(
      (row): Effect => ({ op: 'join', subject: `${row.buyer_id} ${row.sale_id}`, atMs: row.joined_at }),
    ),
  ];
}

const isAbout = (a: Pick<ApiRequest, 'op' | 'subject'>) => (b: Pick<ApiRequest, 'op' | 'subject'>) =>
  a.op === b.op && a.subject === b.subject;

/** The most units that these orders had at any one moment. */
function peakUnits(orders: OrderRow[], itemId?: string): number {
  const moves = orders.flatMap(({ lines, history }) => {
    const units = lines.reduce(
      (sum, line) => sum + ((itemId ?? line.itemId) === line.itemId ? line.quantity : 0),
      0,
    );
    const has = (index: number): number =>
      ['HELD', 'PAID'].includes(history[index]?.status ?? '') ? units : 0;
    return history.map(({ at }, index) => ({ at, by: has(index) - has(index - 1) }));
  });
  let [units, peak] = [0, 0];
  for (const { by } of moves.sort((a, b) => a.at - b.at || a.by - b.by)) {
    units += by;
    peak = Math.max(peak, units);
  }
  return peak;
}

function* oversold({ sales, items, orders, wallets, debits }: Records): Iterable<string> {
  for (const { id, stock } of items)
    if (peakUnits(orders, id) > stock)
      yield `Orders had ${peakUnits(orders, id)} units of item ${id} at once, of ${stock}.`;
  for (const { buyer_id: buyer, balance } of wallets) {
    const theirs = orders.filter((order) => order.buyer_id === buyer);
    for (const { id, limit_per_buyer: limit } of sales)
      if (peakUnits(theirs.filter((order) => order.sale_id === id)) > limit)
        yield `${buyer} went over the limit of sale ${id}.`;
    const paid = theirs.reduce((sum, order) => sum + (order.paid_from_wallet ? order.total : 0), 0);
    const left = OPENING_BALANCE - paid - DEBIT * debits.filter((debit) => debit.buyer_id === buyer).length;
    if (left < 0 || left !== balance)
      yield `${buyer} has a balance of ${balance}, and their spending leaves ${left}.`;
  }
}

function* lostSuccesses(
  { calls, pushes }: History,
  { orders }: Records,
  effects: Effect[],
): Iterable<string> {
  const isStored = ({ id, version, status }: Reply): boolean =>
    orders
      .find((order) => order.id === id)
      ?.history.some((entry) => entry.version === version && entry.status === status) ?? false;
  for (const pushed of pushes)
    if (!isStored(pushed)) yield `A subscription showed ${JSON.stringify(pushed)}, which Postgres lacks.`;
  for (const call of calls.filter(
    ({ op, reply }) => !reply.code && (KEYED_OPS.includes(op) || op === 'join'),
  )) {
    if ((call.reply.id && !isStored(call.reply)) || !effects.some(isAbout(call)))
      yield `${call.op} ${call.subject} was told ${JSON.stringify(call.reply)}, which Postgres lacks.`;
  }
}

function* falseRefusals(calls: Call[], effects: Effect[]): Iterable<string> {
  const lastChanceMs = ({ reply: { code, retryAfterMs = 0 }, doneAtMs }: Call): number => {
    if (code === 'NETWORK') return Number.POSITIVE_INFINITY;
    if (code === 'OUTCOME_UNKNOWN') return doneAtMs + retryAfterMs;
    return code ? Number.NEGATIVE_INFINITY : doneAtMs;
  };
  for (const effect of effects) {
    const tries = calls.filter(isAbout(effect));
    if (
      tries.some(
        (call) =>
          call.sentAtMs - ROUNDING_MS <= effect.atMs && effect.atMs <= lastChanceMs(call) + ROUNDING_MS,
      )
    )
      continue;
    yield `${effect.op} ${effect.subject} took effect, though its calls were told: ${tries.map(({ reply }) => reply.code ?? 'yes, too late')}.`;
  }
}

function* unsafeRepeats(calls: Call[], effects: Effect[]): Iterable<string> {
  for (const first of calls.filter(({ op, reply }) => KEYED_OPS.includes(op) && !reply.code)) {
    if (effects.filter(isAbout(first)).length > 1) yield `${first.op} ${first.subject} took effect twice.`;
    for (const { reply, sentAtMs } of calls.filter(isAbout(first))) {
      const isWrong = reply.code
        ? sentAtMs > first.doneAtMs && !ALLOWED_BEFORE_REPLAY.includes(reply.code)
        : reply.id !== first.reply.id;
      if (isWrong)
        yield `${first.op} ${first.subject} succeeded, and a repeat was told ${JSON.stringify(reply)}.`;
    }
  }
}

function* headStarts(calls: Call[], effects: Effect[], startsAtMs: number): Iterable<string> {
  for (const { reply, doneAtMs } of calls)
    if (reply.token && doneAtMs < startsAtMs)
      yield `A token came ${startsAtMs - doneAtMs} ms before the start.`;
  for (const { op, subject, atMs } of effects)
    if (op === 'purchase' && atMs < startsAtMs) yield `${subject} ordered before the start.`;
}

function* queueJumps({ sales, orders, entries }: Records): Iterable<string> {
  const fairLineOrders = orders.filter(
    (order) => sales.find(({ id }) => id === order.sale_id)?.admission === 'FAIR_LINE',
  );
  for (const { buyer_id: buyer } of fairLineOrders) {
    const turns = entries.find((entry) => entry.buyer_id === buyer)?.turn ?? 0;
    if (fairLineOrders.filter((order) => order.buyer_id === buyer).length > turns)
      yield `${buyer} has more orders than turns.`;
  }
}

/** Each broken promise, by its number. The fifth is tested by buying, in run.ts. */
export function brokenPromises(history: History, records: Records, startsAtMs: number): string[] {
  const { calls } = history;
  const effects = effectsOf(records);
  const faults = {
    P1: oversold(records),
    P2: lostSuccesses(history, records, effects),
    P3: falseRefusals(calls, effects),
    P4: unsafeRepeats(calls, effects),
    P6: headStarts(calls, effects, startsAtMs),
    P7: lostPlaces(history, records),
    Payments: effects.some(({ op }) => op === 'pay') ? [] : ['None was taken.'],
    'Fair line': queueJumps(records),
    Error: calls.flatMap(({ op, reply }) =>
      /^(INTERNAL|BAD_|NOT_FOUND|UNAUTH|UNKNOWN)/.test(reply.code ?? '') ? `${op} gave ${reply.code}.` : [],
    ),
  };
  return Object.entries(faults).flatMap(([promise, found]) =>
    [...new Set(found)].slice(0, 5).map((text) => `${promise}: ${text}`),
  );
}
