import { destination, pino } from 'pino';

/** Lines past this are dropped, so that a slow reader of the log can neither stall nor fill the process. */
const MAX_UNWRITTEN_BYTES = 16_000_000;

/** Logs only these properties, because libraries attach commands, parameters and connection settings to errors. */
function describe(error: unknown): unknown {
  if (!(error instanceof Error)) return error;
  const { name: type, message, code, stack, cause } = error as NodeJS.ErrnoException;
  return { type, message, code, stack, cause: cause instanceof Error ? describe(cause) : undefined };
}

export const log = pino(
  { base: { pid: process.pid }, serializers: { err: describe } },
  destination({ fd: 2, sync: false, maxLength: MAX_UNWRITTEN_BYTES }),
);

const lastWarnedAtMs = new Map<string, number>();

/** Logs a message at most once a second. Use it for a fault that can affect every request at once. */
export function warnSparingly(message: string, error: unknown): void {
  if (Date.now() - (lastWarnedAtMs.get(message) ?? 0) < 1000) return;
  lastWarnedAtMs.set(message, Date.now());
  log.warn({ err: error }, message);
}
