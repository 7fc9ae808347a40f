import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { ClientAddress } from '../../api/context.js';
import { upTo } from '../../infra/cache-size.js';
import { addTo } from '../../infra/groups.js';
import { Loop } from '../../infra/jobs/loop.js';
import { type Db, Prisma, type Tx } from '../../infra/postgres/database.js';
import { transact } from '../../infra/postgres/transact.js';
import type { ChallengeSubject, CheckedAnswer } from '../challenges/index.js';

/** Short, so that even in a rush each row is small and saving it does not delay purchases. */
const FLUSH_MS = 200;
/** Further signals are dropped until the next flush. They are only evidence: no guarantee depends on them. */
const MAX_UNSAVED = 50_000;
/** For each buyer and sale, between two purges. More signals would fill the table and show nothing new. */
const MAX_PER_BUYER = 50;
/** Signals hold network addresses, which are personal data. */
const KEEP_MS = 7 * 86_400_000;
const PURGE_MS = 600_000;
/** Saves take this advisory lock shared, and erasures exclusively, so one of the two always sees the other. */
const ERASURE_LOCK = Prisma.raw("hashtext('sightings'), 0");

const digestOf = (buyerId: string): string => hash('sha256', buyerId);

/** One purchase attempt that reached the check of its challenge. */
export interface AbuseSignal {
  buyerId: string;
  /** The address's `subscriberPrefix`, under the name that stored rows have. */
  line?: string;
  network?: string;
  nonce?: string;
  isWrong?: boolean;
  /** The time from issuing the challenge to its answer, for the kinds that a person answers. */
  thinkMs?: number;
  /** From `notBefore` to the answer. */
  lateMs?: number;
}

/** Buffers signals, so a purchase waits for no store. Each flush saves one row per sale. Scoring happens on request. */
export class AbuseSignals {
  /** By sale. */
  private unsaved = new Map<string, AbuseSignal[]>();
  private unsavedCount = 0;
  private readonly countByBuyer = new LRUCache<string, number>(upTo(50_000));
  private unsavedSinceMs = performance.now();
  private purgeAtMs = 0;
  private readonly loop = new Loop('Saving abuse signals', () => this.flush());

  constructor(private readonly db: Db) {
    this.loop.wake();
  }

  note(
    { sale, buyerId }: ChallengeSubject,
    { subscriberPrefix: line, network }: ClientAddress,
    answer: CheckedAnswer,
  ): void {
    const { nonce, isRight, thinkMs, lateMs } = answer;
    if (!nonce && !line) return;
    const key = sale.id + buyerId;
    const count = this.countByBuyer.get(key) ?? 0;
    if (count >= MAX_PER_BUYER) return;
    this.countByBuyer.set(key, count + 1);
    if (this.unsavedCount++ >= MAX_UNSAVED) return;
    const answered = { nonce, isWrong: isRight === false, thinkMs, lateMs: thinkMs && lateMs };
    addTo(this.unsaved, sale.id, { buyerId, line, network, ...answered });
  }

  async stop(): Promise<void> {
    await this.loop.stop();
    await this.flush().catch(() => {});
  }

  private async flush(): Promise<number> {
    const bySale = this.unsaved;
    const sinceMs = this.unsavedSinceMs;
    this.unsaved = new Map();
    this.unsavedSinceMs = performance.now();
    this.unsavedCount = 0;
    if (bySale.size > 0) await transact(this.db, (tx) => saveSignals(tx, bySale, sinceMs));
    if (Date.now() >= this.purgeAtMs) {
      await this.db
        .$executeRaw`DELETE FROM sightings WHERE saved_at < now() - ${KEEP_MS}::float8 * interval '1 ms'`;
      await this.db
        .$executeRaw`DELETE FROM recent_erasures WHERE erased_at < now() - ${PURGE_MS}::float8 * interval '1 ms'`;
      this.countByBuyer.clear();
      this.purgeAtMs = Date.now() + PURGE_MS;
    }
    return FLUSH_MS;
  }
}

/** Leaves out the buyers who were erased after `sinceMs`, by `performance.now()`. */
async function saveSignals(tx: Tx, bySale: Map<string, AbuseSignal[]>, sinceMs: number): Promise<void> {
  await tx.$executeRaw`SELECT pg_advisory_xact_lock_shared(${ERASURE_LOCK})`;
  const erasures = await tx.$queryRaw<{ digest: string }[]>`
    SELECT digest FROM recent_erasures WHERE erased_at >= now() - ${performance.now() - sinceMs}::float8 * interval '1 ms'`;
  const erased = new Set(erasures.map(({ digest }) => digest));
  for (const [saleId, all] of bySale) {
    const entries = erased.size === 0 ? all : all.filter(({ buyerId }) => !erased.has(digestOf(buyerId)));
    await tx.$executeRaw`INSERT INTO sightings (sale_id, entries) VALUES (${saleId}::uuid, ${JSON.stringify(entries)}::json)`;
  }
}

/** Removes a buyer's signals, including those that a node has not saved yet. */
export async function forgetSignals(db: Db, buyerId: string): Promise<void> {
  await db.$executeRaw`
    INSERT INTO recent_erasures SELECT ${digestOf(buyerId)}, clock_timestamp() FROM pg_advisory_xact_lock(${ERASURE_LOCK})
    ON CONFLICT (digest) DO UPDATE SET erased_at = excluded.erased_at`;
  await db.$executeRaw`
    UPDATE sightings SET entries = jsonb_path_query_array(entries::jsonb, '$[*] ? (@.buyerId != $id)', jsonb_build_object('id', ${buyerId}::text))
    WHERE strpos(entries::text, to_json(${buyerId}::text)::text) > 0`;
}
