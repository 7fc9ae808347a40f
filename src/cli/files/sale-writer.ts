import { ApiError } from '../../api/errors.js';
import { SetupError } from '../../infra/errors.js';
import type { Db } from '../../infra/postgres/database.js';
import { transact } from '../../infra/postgres/transact.js';
import { SaleEditor } from '../../modules/catalog/index.js';
import { setInitialStock } from '../../modules/inventory/index.js';
import { postponeDeadlines } from '../../modules/orders/index.js';

class DryRunRollback<Result> {
  constructor(readonly result: Result) {}
}

/** Makes a file's changes under the API's own rules, all of them or none. */
export class SaleWriter {
  constructor(
    readonly db: Db,
    private readonly challengeKinds: string[],
    readonly isDryRun: boolean,
  ) {}

  /** A dry run does all the same work and then rolls it back, so it fails exactly where a real run would. */
  async change<Result>(work: (tx: Db, editor: SaleEditor) => Promise<Result>): Promise<Result> {
    try {
      return await transact(this.db, async (client) => {
        // Transactions that are opened on it become savepoints in this one.
        const tx = client as Db;
        // Nodes are not notified, because their caches expire within a second.
        const catalog = { edit: <T>(change: Promise<T>): Promise<T> => change };
        const editor = new SaleEditor(tx, catalog, postponeDeadlines, setInitialStock, this.challengeKinds);
        const result = await work(tx, editor);
        if (this.isDryRun) throw new DryRunRollback(result);
        return result;
      });
    } catch (error) {
      if (error instanceof DryRunRollback) return error.result as Result;
      throw error;
    }
  }
}

/** Rethrows an API error with its place in the file. `itemPlaces` is in the order of `input.items`. */
export const rethrowAsFileError =
  (path: string, itemPlaces: (string | undefined)[] = []) =>
  (error: unknown): never => {
    if (!(error instanceof ApiError)) throw error;
    const [, index, aboutItem] = /^input\.items\[(\d+)\]\.(.*)/.exec(error.message) ?? [];
    const place = itemPlaces[Number(index)];
    throw new SetupError(
      place ? `${place}: ${aboutItem}` : `${path}: ${error.message.replace(/^input\./, '')}`,
    );
  };
