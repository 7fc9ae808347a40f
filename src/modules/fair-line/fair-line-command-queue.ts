import { LRUCache } from 'lru-cache';
import type { Buyer } from '../../api/context.js';
import { Refusal } from '../../api/refusal.js';
import { Batcher, ROW_LIMITS } from '../../infra/batcher.js';
import { Unavailable } from '../../infra/errors.js';
import type { Db } from '../../infra/postgres/database.js';
import { metrics } from '../../infra/telemetry/metrics.js';
import type { CheckedAnswer } from '../challenges/index.js';
import {
  type Allowance,
  holdersOf,
  type Line,
  readAllowances,
  sameLines,
  unitsOf,
} from '../inventory/index.js';
import type { FairLineEntry } from './entries.js';
import { isInFairLine, readEntries } from './entries.js';
import { FairLineUnitOfWork } from './fair-line-unit-of-work.js';

/** A buyer's request to join the fair line or, without `lines`, to leave it. */
export interface FairLineCommand {
  buyer: Buyer;
  lines?: Line[];
  /** A right answer. Switching to other lines needs none. */
  answer?: CheckedAnswer;
  deadlineMs: number;
}

interface BatchState {
  unitOfWork: FairLineUnitOfWork;
  /** By buyer, with the batch's changes so far. */
  entries: Map<string, FairLineEntry>;
  allowances: Map<string, Allowance>;
}

/** Returns the entry as it is after the command. */
function decideJoin(
  { buyer, answer }: FairLineCommand,
  lines: Line[],
  batch: BatchState,
): FairLineEntry | Refusal {
  const { unitOfWork, entries, allowances } = batch;
  const { buyerId, personId = null } = buyer;
  const entry = entries.get(buyerId);
  if (entry && isInFairLine(entry) && sameLines(entry.lines, lines)) return entry;

  const { sale, nowMs } = unitOfWork;
  if (!sale.published || sale.admission !== 'FAIR_LINE' || nowMs >= sale.endsAtMs)
    return new Refusal('NOT_OPEN');
  if (entry?.state === 'GRANTED') return new Refusal('TURN_UNDER_WAY');
  const theirs = holdersOf(buyer).map((holder) => allowances.get(holder) as Allowance);
  if (theirs.some(({ unitsLeft, abandonsLeft }) => unitsOf(lines) > unitsLeft || abandonsLeft <= 0))
    return new Refusal('LIMIT_REACHED');
  if (entry?.state === 'WAITING') return unitOfWork.switchTo(entry, lines);

  // A turn holds units too. Each turn that led to an order which still stands accounts for at least one unit.
  const unitsOrdered = sale.limitPerBuyer - (theirs[0] as Allowance).unitsLeft;
  if ((entry?.turn ?? 0) - unitsOrdered >= unitOfWork.terms.maxAbandonedHolds)
    return new Refusal('LIMIT_REACHED', undefined, 'The buyer has left too many turns unused in this sale.');
  if (personId && [...entries.values()].some((other) => other.personId === personId && isInFairLine(other)))
    return new Refusal('LIMIT_REACHED', undefined, 'Another account of this person is in the fair line.');
  // Joining uses up every challenge that was issued before it.
  if (!answer || (entry && (answer.issuedAtMs ?? Number.POSITIVE_INFINITY) < entry.joinedAtMs))
    return new Refusal('INVALID_CHALLENGE');
  return unitOfWork.join({ buyerId, personId }, lines, entry);
}

function decide(command: FairLineCommand, batch: BatchState): Refusal | Error | undefined {
  const { unitOfWork, entries } = batch;
  // The caller may have timed out, retried and been refused. The change must not take effect after that.
  if (unitOfWork.nowMs >= command.deadlineMs) return new Unavailable('The change waited past its deadline.');
  const entry = entries.get(command.buyer.buyerId);
  const result = command.lines
    ? decideJoin(command, command.lines, batch)
    : entry && isInFairLine(entry)
      ? unitOfWork.leave(entry)
      : entry;
  if (result instanceof Refusal) return result;
  if (result) entries.set(result.buyerId, result);
  return undefined;
}

/** Commits buyers' changes to fair lines, in one transaction for each sale's batch. */
export class FairLineCommandQueue {
  private readonly queues = new LRUCache<string, Batcher<FairLineCommand, Refusal | undefined>>({
    max: 5000,
    memoMethod: (saleId) => new Batcher({ ...ROW_LIMITS, run: (commands) => this.commit(saleId, commands) }),
  });

  constructor(
    private readonly db: Db,
    private readonly onChanged: (saleId: string) => void,
  ) {}

  submit(saleId: string, command: FairLineCommand): Promise<Refusal | undefined> {
    return this.queues.memo(saleId).add(command);
  }

  private async commit(
    saleId: string,
    commands: FairLineCommand[],
  ): Promise<(Refusal | Error | undefined)[]> {
    metrics.batchSizes.observe({ kind: 'line_changes' }, commands.length);
    const buyers = commands.map(({ buyer }) => buyer);
    const results = await FairLineUnitOfWork.open(this.db, saleId, async (tx, unitOfWork) => {
      const buyerIds = buyers.map(({ buyerId }) => buyerId);
      const personIds = buyers.flatMap(({ personId }) => personId ?? []);
      const entries = await readEntries(tx, saleId, buyerIds, personIds);
      const allowances = await readAllowances(tx, saleId, buyers.flatMap(holdersOf));
      return commands.map((command) => decide(command, { unitOfWork, entries, allowances }));
    });
    this.onChanged(saleId);
    return results;
  }
}
