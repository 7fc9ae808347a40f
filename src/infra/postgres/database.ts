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

const prismaOn = (source: ConnectionSource): PrismaClient =>
  new PrismaClient({
    adapter: new PrismaPg(source, { statementNameGenerator: ({ sql }) => statementName(source, sql) }),
    transactionOptions: { maxWait: source.maxWaitMs + 500, timeout: source.limits.statementMs },
  });

export function databaseOn(source: ConnectionSource): Db {
  // Each of Prisma's clients takes over 3 MB, so it is made only when a model or a transaction is first used.
  let client: PrismaClient | undefined;
  const prisma = (): PrismaClient => (client ??= prismaOn(source));
  const raw = new RawStatements(source);
  const own = {
    $queryRaw: raw.$queryRaw.bind(raw),
    $queryRawUnsafe: raw.$queryRawUnsafe.bind(raw),
    $executeRaw: raw.$executeRaw.bind(raw),
    // A transaction inherits the methods of `this`. It must not get the ones above, which use any connection.
    $transaction: (work: (tx: Tx) => Promise<unknown>) => prisma().$transaction(work),
    $disconnect: () => source.end(),
  };
  return new Proxy(own as Db, { get: (_own, name) => Reflect.get(name in own ? own : prisma(), name) });
}

export const connectDatabase = (url: string, limits: PoolLimits): Db => databaseOn(new Pool(url, limits));
