import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { ClientAddress } from '../../api/context.js';
import { addTo } from '../../infra/groups.js';
import { Loop } from '../../infra/jobs/loop.js';
import { type Db, Prisma, type Tx } from '../../infra/postgres/database.js';
import { transact } from '../../infra/postgres/transact.js';
import type { ChallengeSubject, CheckedAnswer } from '../challenges/index.js';

/** Short, so that in a rush no one row takes long enough to hold up purchases. */
const FLUSH_MS = 200;
/** Past this, until the next flush, sightings are dropped: they are evidence, and no promise rests on them. */
const MAX_UNSAVED = 50_000;
/** For each buyer and sale, from one purge to the next. More would fill the table and show nothing new. */
const MAX_PER_BUYER = 50;
/** They hold network addresses, which are personal data. */
const KEEP_MS = 7 * 86_400_000;
const PURGE_MS = 600_000;
/** An advisory lock that saves share and an erasure takes alone. A save is thus either seen by an erasure, or sees it. */
const ERASURE_LOCK = Prisma.raw("hashtext('sightings'), 0");

const digestOf = (buyerId: string): string => hash('sha256', buyerId);

/** One attempt to buy that got as far as its challenge. */
export interface AbuseSignal {
  buyerId: string;
  /** The address's `subscriberPrefix`, under the name that stored rows have. */
  line?: string;
  network?: string;
  nonce?: string;
  isWrong?: boolean;
  /** From the dealing of the challenge to its answer, for kinds that a person answers. */
  thinkMs?: number;
  /** From `notBefore` to the answer. */
  lateMs?: number;
}

/** Costs a purchase no call to a store. Sightings are saved a row per sale at a time, and are scored only when the admin asks. */
export class AbuseSignals {
  /** By sale. */
  private unsaved = new Map<string, AbuseSignal[]>();
  private unsavedCount = 0;
  private readonly countByBuyer = new LRUCache<string, number>({ max: 50_000 });
  private unsavedSinceMs = performance.now();
  private purgeAtMs = 0;
  private readonly loop = new Loop('Saving sightings', () => this.flush());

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
    const signal = {
      buyerId,
      line,
      network,
      nonce,
      isWrong: isRight === false,
      thinkMs,
      lateMs: thinkMs && lateMs,
    };
    if (this.unsavedCount++ < MAX_UNSAVED) addTo(this.unsaved, sale.id, signal);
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

/** Removes a buyer's sightings, including those that some node has yet to save. */
export async function forgetSignals(db: Db, buyerId: string): Promise<void> {
  await db.$executeRaw`
    INSERT INTO recent_erasures SELECT ${digestOf(buyerId)}, clock_timestamp() FROM pg_advisory_xact_lock(${ERASURE_LOCK})
    ON CONFLICT (digest) DO UPDATE SET erased_at = excluded.erased_at`;
  await db.$executeRaw`
    UPDATE sightings SET entries = jsonb_path_query_array(entries::jsonb, '$[*] ? (@.buyerId != $id)', jsonb_build_object('id', ${buyerId}::text))
    WHERE strpos(entries::text, to_json(${buyerId}::text)::text) > 0`;
}
