import { createHash } from 'node:crypto';
import pg from 'pg';
import type { ConnectionSource } from './pool.js';
import { Prisma } from './prisma/client.js';

/** Put first in a hot statement, this has each connection reuse its plan. */
export const PREPARED = Prisma.raw('/* prepared */');

/** As in Prisma, a bigint column gives a bigint. */
const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, BigInt);

const names = new Map<string, string>();

/** The name to prepare a statement under, or '' if it is to be planned each time. */
export function statementName({ limits }: ConnectionSource, text: string): string {
  if (!limits.byIndexOnly || !text.startsWith(PREPARED.sql)) return '';
  const name = names.get(text) ?? createHash('sha1').update(text).digest('hex');
  names.set(text, name);
  return name;
}

type Statement = TemplateStringsArray | Prisma.Sql;

/** Prisma's raw methods, sent straight to pg. Prisma would spend more time on each than pg does. */
export class RawStatements {
  constructor(private readonly source: ConnectionSource) {}

  $queryRaw(statement: Statement, ...values: unknown[]): Promise<unknown[]> {
    return this.send(statement, values).then(({ rows }) => rows);
  }

  $queryRawUnsafe(text: string, ...values: unknown[]): Promise<unknown[]> {
    return this.query(text, values).then(({ rows }) => rows);
  }

  $executeRaw(statement: Statement, ...values: unknown[]): Promise<number> {
    return this.send(statement, values).then(({ rowCount }) => rowCount ?? 0);
  }

  private send(statement: Statement, parts: unknown[]): Promise<pg.QueryResult> {
    const { text, values } = 'raw' in statement ? Prisma.sql(statement, ...parts) : statement;
    return this.query(text, values);
  }

  private query(text: string, values: unknown[]): Promise<pg.QueryResult> {
    return this.source.query({ name: statementName(this.source, text), text, values, types });
  }
}
