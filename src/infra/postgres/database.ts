import { PrismaPg } from '@prisma/adapter-pg';
import { type ConnectionSource, Pool, type PoolLimits } from './pool.js';
import { Prisma, PrismaClient } from './prisma/client.js';
import { RawStatements, statementName } from './raw-statements.js';

export { IDLE_IN_TRANSACTION_MS } from './pool.js';
export { PREPARED } from './raw-statements.js';
export { Prisma };

/** What storage functions take: the client itself, or a transaction that a use case opened. */
export type Tx = Omit<Prisma.TransactionClient, '$transaction'>;

/** Prisma's client. Outside a transaction a raw statement starts at once, so `$transaction` takes no list. */
export interface Db extends Tx {
  $transaction<Result>(work: (tx: Tx) => Promise<Result>): Promise<Result>;
  /** Closes the pool. */
  $disconnect(): Promise<void>;
}

export function databaseOn(source: ConnectionSource): Db {
  const prisma = new PrismaClient({
    adapter: new PrismaPg(source, { statementNameGenerator: ({ sql }) => statementName(source, sql) }),
    transactionOptions: { maxWait: source.maxWaitMs + 500, timeout: source.limits.statementMs },
  });
  const raw = new RawStatements(source);
  const own: Record<string | symbol, unknown> = {
    $queryRaw: raw.$queryRaw.bind(raw),
    $queryRawUnsafe: raw.$queryRawUnsafe.bind(raw),
    $executeRaw: raw.$executeRaw.bind(raw),
    // Bound, because a transaction inherits the methods of `this`, and its statements must use its own connection.
    $transaction: prisma.$transaction.bind(prisma),
    $disconnect: () => prisma.$disconnect().then(() => source.end()),
  };
  return new Proxy(prisma, { get: (_prisma, name) => own[name] ?? Reflect.get(prisma, name) });
}

export const connectDatabase = (url: string, limits: PoolLimits): Db => databaseOn(new Pool(url, limits));
