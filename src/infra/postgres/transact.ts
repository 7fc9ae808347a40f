import { OutcomeUnknown } from '../errors.js';
import { type Db, IDLE_IN_TRANSACTION_MS, type Tx } from './database.js';
import { changedNothing, isConflict } from './database-errors.js';

/** A COMMIT that is still on its way after this long finds its transaction ended. */
export const UNKNOWN_FOR_MS = IDLE_IN_TRANSACTION_MS + 500;

const MAX_TRIES = 3;

/**
 * Runs `work` in a transaction, again if it collides with another. Any error but `OutcomeUnknown`
 * means that nothing was changed.
 */
export async function transact<Result>(db: Db, work: (tx: Tx) => Promise<Result>): Promise<Result> {
  for (let tries = 1; ; tries++) {
    let isCommitting = false;
    try {
      return await db.$transaction(async (tx) => {
        const result = await work(tx);
        isCommitting = true;
        return result;
      });
    } catch (error) {
      if (isCommitting && !changedNothing(error))
        throw new OutcomeUnknown('A commit got no reply.', { cause: error });
      if (!isConflict(error) || tries === MAX_TRIES) throw error;
    }
  }
}

/** The same for one statement that commits by itself. It holds no lock during a round trip. */
export async function autoCommit<Result>(send: () => Promise<Result>): Promise<Result> {
  for (let tries = 1; ; tries++) {
    try {
      return await send();
    } catch (error) {
      if (!changedNothing(error)) throw new OutcomeUnknown('A commit got no reply.', { cause: error });
      if (!isConflict(error) || tries === MAX_TRIES) throw error;
    }
  }
}
