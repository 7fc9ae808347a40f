import pg from 'pg';
import { OutcomeUnknown, Unavailable } from '../errors.js';
import { Prisma } from './database.js';

const STATES = {
  /** The statement conflicted with a row committed after its snapshot (unique key, CHECK, serialisation or deadlock). */
  conflict: /^(23505|23514|40001|40P01)$/,
  /** Lost connection, no resources, shutdown or timeout, a lock, a killed transaction, a standby. */
  outage: /^(08|53|57|40|55P03|25P03|25006)/,
  /** These can be reported after the commit, while Postgres waits for a replica. */
  mayHaveCommitted: /^(08|57P)/,
};

/** What pg and Prisma say, with no SQLSTATE, when a connection is lost or a transaction times out. */
const LOST_CONNECTION_CODES = /^(P1001|P1002|P1008|P1017|P2028|P2037|EPIPE|ECONNRESET|ETIMEDOUT)$/;
const LOST_CONNECTION_MESSAGES =
  /Connection terminated|Query read timeout|not queryable|closed the connection/;

function sqlStateOf(error: unknown): string | undefined {
  if (error instanceof pg.DatabaseError) return error.code;
  type AdapterError = { cause?: { originalCode?: string } } | undefined;
  const fromAdapter =
    error instanceof Prisma.PrismaClientKnownRequestError ? error.meta?.driverAdapterError : error;
  return (fromAdapter as AdapterError)?.cause?.originalCode;
}

/** Whether the same statement is likely to succeed if it runs again. */
export const isConflict = (error: unknown): boolean => STATES.conflict.test(sqlStateOf(error) ?? '');

/** Whether the error comes from a store or the network, and not from a bug in Flashgate. */
export function isOutage(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  return (
    error instanceof Unavailable ||
    error instanceof OutcomeUnknown ||
    STATES.outage.test(sqlStateOf(error) ?? '') ||
    LOST_CONNECTION_CODES.test((error as { code?: string }).code ?? '') ||
    LOST_CONNECTION_MESSAGES.test(error.message)
  );
}

/** Whether a failed statement certainly changed nothing: it was never sent, or Postgres refused it. */
export function changedNothing(error: unknown): boolean {
  const state = sqlStateOf(error);
  return error instanceof Unavailable || (state !== undefined && !STATES.mayHaveCommitted.test(state));
}
