import type { Db } from '../../infra/postgres/database.js';

/** Few enough to take in without holding up the event loop. */
const CHANGES_PER_READ = 5000;

/** A buyer who was added, or the `seq` of an addition that was undone. So a removal stores no buyer's id. */
type Change = [seq: number, buyerIdOrRemovedSeq: string | number];

interface Changes {
  presaleVersion: number;
  generation: number;
  changes: Change[];
}

async function readChanges(db: Db, saleId: string, afterSeq: number): Promise<Changes> {
  const [{ json, ...versions }] = await db.$queryRaw<[Omit<Changes, 'changes'> & { json: string }]>`
    SELECT presale_version AS "presaleVersion",
      coalesce((SELECT generation FROM presale_lists WHERE sale_id = s.id), 0) AS generation,
      (SELECT coalesce(json_agg(change ORDER BY seq), '[]')::text FROM (
        (SELECT seq, json_build_array(seq, buyer_id) AS change FROM presale_buyers
          WHERE sale_id::text = s.id::text AND seq > ${afterSeq}::bigint ORDER BY seq LIMIT ${CHANGES_PER_READ})
        UNION ALL
        (SELECT seq, json_build_array(seq, removed_seq) FROM presale_removals
          WHERE sale_id = s.id AND seq > ${afterSeq}::bigint ORDER BY seq LIMIT ${CHANGES_PER_READ})
        ORDER BY seq LIMIT ${CHANGES_PER_READ}) page) AS json
    FROM sales s WHERE id = ${saleId}::uuid`;
  return { ...versions, changes: JSON.parse(json) };
}

/** One process's copy of a presale's list. It reads only what has changed since it last looked. */
export class PresaleCopy {
  /** The sale's, when the copy last reached the end of the changes. */
  presaleVersion = 0;
  private readonly seqByBuyer = new Map<string, number>();
  private readonly removedSeqs = new Set<number>();
  private lastSeq = 0;
  private generation?: number;

  constructor(
    private readonly db: Db,
    private readonly saleId: string,
  ) {}

  get size(): number {
    return this.seqByBuyer.size + this.removedSeqs.size;
  }

  has(buyerId: string): boolean {
    const seq = this.seqByBuyer.get(buyerId);
    return seq !== undefined && !this.removedSeqs.has(seq);
  }

  /** Gives this copy, or a new one if removals that it has not seen may no longer be on record. */
  async catchUp(): Promise<PresaleCopy> {
    for (;;) {
      const { presaleVersion, generation, changes } = await readChanges(this.db, this.saleId, this.lastSeq);
      this.generation ??= generation;
      if (generation !== this.generation) return new PresaleCopy(this.db, this.saleId).catchUp();
      for (const [seq, subject] of changes) {
        if (typeof subject === 'string') this.seqByBuyer.set(subject, seq);
        else this.removedSeqs.add(subject);
        this.lastSeq = seq;
      }
      if (changes.length === CHANGES_PER_READ) continue;
      this.presaleVersion = presaleVersion;
      return this;
    }
  }
}
