import { LRUCache } from 'lru-cache';
import type { LineEntry } from './entries.js';
import { isInLine, readEntries } from './entries.js';
import { LineBook } from './fair-line-unit-of-work.js';
import type { Buyer } from '../../api/context.js';
import { Refusal } from '../../api/refusal.js';
import type { Marked } from '../challenges/challenges.js';
import { Batcher, ROW_LIMITS } from '../../infra/batcher.js';
import type { Db } from '../../infra/postgres/database.js';
import { Unavailable } from '../../infra/errors.js';
import { metrics } from '../../infra/telemetry/metrics.js';
import { type Allowance, holdersOf, readAllowances } from '../inventory/allowances.js';
import type { Line } from '../inventory/stock.js';
import { sameLines, unitsOf } from '../inventory/stock.js';

/** A buyer's wish to join with `lines`, or without them, to leave. */
export interface LineErrand {
  buyer: Buyer;
  lines?: Line[];
  /** A right answer. Switching to other lines needs none. */
  answer?: Marked;
  deadlineMs: number;
}

interface Standings {
  book: LineBook;
  /** By buyer, with the batch's changes so far. */
  entries: Map<string, LineEntry>;
  allowances: Map<string, Allowance>;
}

/** The entry as it is afterwards. */
function decideJoin({ buyer, answer }: LineErrand, lines: Line[], standings: Standings): LineEntry | Refusal {
  const { book, entries, allowances } = standings;
  const { buyerId, personId = null } = buyer;
  const entry = entries.get(buyerId);
  if (entry && isInLine(entry) && sameLines(entry.lines, lines)) return entry;

  const { sale, nowMs } = book;
  if (!sale.published || sale.admission !== 'FAIR_LINE' || nowMs >= sale.endsAtMs)
    return new Refusal('NOT_OPEN');
  if (entry?.state === 'GRANTED') return new Refusal('TURN_UNDER_WAY');
  const theirs = holdersOf(buyer).map((holder) => allowances.get(holder) as Allowance);
  if (theirs.some(({ unitsLeft, abandonsLeft }) => unitsOf(lines) > unitsLeft || abandonsLeft <= 0))
    return new Refusal('LIMIT_REACHED');
  if (entry?.state === 'WAITING') return book.switchTo(entry, lines);

  if (personId && [...entries.values()].some((other) => other.personId === personId && isInLine(other)))
    return new Refusal('LIMIT_REACHED', undefined, 'Another account of this person is in the line.');
  // Joining spends every challenge that was dealt before it.
  if (!answer || (entry && (answer.dealtAtMs ?? Number.POSITIVE_INFINITY) < entry.joinedAtMs))
    return new Refusal('INVALID_CHALLENGE');
  return book.join({ buyerId, personId }, lines, entry);
}

function decide(errand: LineErrand, standings: Standings): Refusal | Error | undefined {
  const { book, entries } = standings;
  // Its caller may have given up, asked again and been refused.
  if (book.nowMs >= errand.deadlineMs) return new Unavailable('The change waited past its deadline.');
  const entry = entries.get(errand.buyer.buyerId);
  const result = errand.lines
    ? decideJoin(errand, errand.lines, standings)
    : entry && isInLine(entry)
      ? book.leave(entry)
      : entry;
  if (result instanceof Refusal) return result;
  if (result) entries.set(result.buyerId, result);
  return undefined;
}

/** Commits buyers' changes to lines, in one transaction for each sale's batch. */
export class LineDesk {
  private readonly queues = new LRUCache<string, Batcher<LineErrand, Refusal | undefined>>({
    max: 5000,
    memoMethod: (saleId) => new Batcher({ ...ROW_LIMITS, run: (errands) => this.commit(saleId, errands) }),
  });

  constructor(
    private readonly db: Db,
    private readonly onChanged: (saleId: string) => void,
  ) {}

  submit(saleId: string, errand: LineErrand): Promise<Refusal | undefined> {
    return this.queues.memo(saleId).add(errand);
  }

  private async commit(saleId: string, errands: LineErrand[]): Promise<(Refusal | Error | undefined)[]> {
    metrics.batchSizes.observe({ kind: 'line_changes' }, errands.length);
    const buyers = errands.map(({ buyer }) => buyer);
    const results = await LineBook.open(this.db, saleId, async (tx, book) => {
      const standings: Standings = {
        book,
        entries: await readEntries(
          tx,
          saleId,
          buyers.map(({ buyerId }) => buyerId),
          buyers.flatMap(({ personId }) => personId ?? []),
        ),
        allowances: await readAllowances(tx, saleId, buyers.flatMap(holdersOf)),
      };
      return errands.map((errand) => decide(errand, standings));
    });
    this.onChanged(saleId);
    return results;
  }
}
