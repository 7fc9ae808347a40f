import { LRUCache } from 'lru-cache';
import type { Buyer } from '../../api/context.js';
import { Refusal } from '../../api/refusal.js';
import { Batcher, ROW_LIMITS } from '../../infra/batcher.js';
import { Unavailable } from '../../infra/errors.js';
import { firstOfEach } from '../../infra/groups.js';
import { type Db, PREPARED } from '../../infra/postgres/database.js';
import { sqlArray, sqlName } from '../../infra/postgres/sql-functions.js';
import { autoCommit } from '../../infra/postgres/transact.js';
import { metrics } from '../../infra/telemetry/metrics.js';
import { asLockWaiter } from '../catalog/index.js';
import type { CheckedAnswer } from '../challenges/index.js';
import { holdersOf, type Line } from '../inventory/index.js';

/** A buyer's request to join the fair line or, without `lines`, to leave it. */
export interface FairLineCommand {
  buyer: Buyer;
  lines?: Line[];
  /** A right answer. Switching to other lines needs none. */
  answer?: CheckedAnswer;
  deadlineMs: number;
}

const REFUSALS = {
  NOT_OPEN: new Refusal('NOT_OPEN'),
  TURN_UNDER_WAY: new Refusal('TURN_UNDER_WAY'),
  LIMIT_REACHED: new Refusal('LIMIT_REACHED'),
  TOO_MANY_TURNS: new Refusal(
    'LIMIT_REACHED',
    undefined,
    'The buyer has left too many turns unused in this sale.',
  ),
  PERSON_IN_LINE: new Refusal(
    'LIMIT_REACHED',
    undefined,
    'Another account of this person is in the fair line.',
  ),
  INVALID_CHALLENGE: new Refusal('INVALID_CHALLENGE'),
};
const CHANGES = ['JOIN', 'SWITCH', 'LEAVE'] as const;

/** From `check_line_commands` in change-line.sql. */
type Verdict = (typeof CHANGES)[number] | keyof typeof REFUSALS | 'UNCHANGED' | 'PAST_DEADLINE';

/** A `line_command` of change-line.sql. */
const toRow = ({ buyer, lines, answer, deadlineMs }: FairLineCommand, index: number): object => ({
  n: index + 1,
  buyer_id: buyer.buyerId,
  person_id: buyer.personId,
  lines,
  has_answer: answer !== undefined,
  answer_issued_ms: answer?.issuedAtMs,
  deadline_ms: deadlineMs,
});

/** Commits buyers' changes to fair lines, with one call to Postgres for each sale's batch. */
export class FairLineCommandQueue {
  private readonly queues = new LRUCache<string, Batcher<FairLineCommand, Verdict | undefined>>({
    max: 5000,
    memoMethod: (saleId) => new Batcher({ ...ROW_LIMITS, run: (commands) => this.commit(saleId, commands) }),
  });

  constructor(
    private readonly db: Db,
    private readonly onChanged: (saleId: string) => void,
  ) {}

  async submit(saleId: string, command: FairLineCommand): Promise<Refusal | undefined> {
    let verdict: Verdict | undefined;
    while (!verdict) verdict = await this.queues.memo(saleId).add(command);
    if (verdict === 'PAST_DEADLINE') throw new Unavailable('The change waited past its deadline.');
    return (REFUSALS as Partial<Record<Verdict, Refusal>>)[verdict];
  }

  /** A command whose buyer or person has an earlier one in the batch gets no verdict. */
  private async commit(saleId: string, commands: FairLineCommand[]): Promise<(Verdict | undefined)[]> {
    const firsts = firstOfEach(commands, ({ buyer }) => holdersOf(buyer));
    metrics.batchSizes.observe({ kind: 'line_changes' }, firsts.length);
    const batch = sqlArray('line_command', firsts.map(toRow));
    const [{ verdicts }] = await asLockWaiter(this.db, saleId, () =>
      autoCommit(
        () => this.db.$queryRaw<[{ verdicts: Verdict[] }]>`${PREPARED}
        SELECT to_json(${sqlName('change_line')}(${saleId}::uuid, ${batch})) AS verdicts`,
      ),
    );
    if (CHANGES.some((change) => verdicts.includes(change))) this.onChanged(saleId);
    const byCommand = new Map(firsts.map((command, index) => [command, verdicts[index]]));
    return commands.map((command) => byCommand.get(command));
  }
}
