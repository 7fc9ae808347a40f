import type { Db } from '../../infra/postgres/database.js';

/** Few enough to process without blocking the event loop. */
const CHANGES_PER_READ = 5000;

/** An addition has the buyer's id. A removal has the `seq` of the addition that it undoes, so it stores no id. */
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

/** One process's copy of a presale's list. It reads only the changes since its last read. */
export class PresaleCopy {
  /** The sale's `presaleVersion` when this copy was last up to date. */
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

  /** Returns this copy, or a new one if removals that it has not read may have been deleted. */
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
