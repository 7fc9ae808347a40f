import type { Db, Tx } from '../platform/database.js';
import { addTo } from '../platform/groups.js';
import { Loop } from '../platform/loop.js';

/** Short, so that in a rush no one row takes long enough to hold up purchases. */
const FLUSH_MS = 200;
/** Past this, until the next flush, sightings are dropped: they are evidence, and no promise rests on them. */
const MAX_UNSAVED = 50_000;
/** They hold network addresses, which are personal data. */
const KEEP_MS = 7 * 86_400_000;
const PURGE_MS = 600_000;

/** One attempt to buy that got as far as its challenge. */
export interface Sighting {
  buyerId: string;
  line?: string;
  network?: string;
  nonce?: string;
  isWrong?: boolean;
  /** From the dealing of the challenge to its answer, for kinds that a person answers. */
  thinkMs?: number;
  /** From `notBefore` to the answer. */
  lateMs?: number;
}

/** Costs a purchase one push. Sightings are saved a row per sale at a time, and are scored only when the admin asks. */
export class Sightings {
  /** By sale. */
  private unsaved = new Map<string, Sighting[]>();
  private unsavedCount = 0;
  private purgeAtMs = 0;
  private readonly loop = new Loop('Saving sightings', () => this.flush());

  constructor(private readonly db: Db) {
    this.loop.wake();
  }

  note(saleId: string, sighting: Sighting): void {
    if (this.unsavedCount++ < MAX_UNSAVED) addTo(this.unsaved, saleId, sighting);
  }

  async stop(): Promise<void> {
    await this.loop.stop();
    await this.flush().catch(() => {});
  }

  private async flush(): Promise<number> {
    const bySale = this.unsaved;
    this.unsaved = new Map();
    this.unsavedCount = 0;
    for (const [saleId, entries] of bySale) {
      await this.db
        .$executeRaw`INSERT INTO sightings (sale_id, entries) VALUES (${saleId}::uuid, ${JSON.stringify(entries)}::json)`;
    }
    if (Date.now() >= this.purgeAtMs) {
      await this.db.sightings.deleteMany({ where: { savedAt: { lt: new Date(Date.now() - KEEP_MS) } } });
      this.purgeAtMs = Date.now() + PURGE_MS;
    }
    return FLUSH_MS;
  }
}

export async function forgetSightings(tx: Tx, buyerId: string): Promise<void> {
  await tx.$executeRaw`
    UPDATE sightings SET entries = jsonb_path_query_array(entries::jsonb, '$[*] ? (@.buyerId != $id)', jsonb_build_object('id', ${buyerId}::text))
    WHERE strpos(entries::text, to_json(${buyerId}::text)::text) > 0`;
}
