import { promisify } from 'node:util';
import pg from 'pg';
import { OutcomeUnknown } from '../errors.js';

type Callback = (error: Error, result: pg.QueryResult) => void;

/** The Postgres function that warns when a commit stops waiting for the standby. The warning's text depends on the locale. */
const REPLICATION_WAIT = 'SyncRepWaitForLSN';
const READ_ONLY = '25006';

/** `pg.Query`, with the methods that pg's types leave out. */
const Query = pg.Query as unknown as new (
  config: object,
  callback: Callback,
) => pg.Submittable & {
  prepare(connection: pg.Connection): void;
  handleCommandComplete(message: unknown, connection: pg.Connection): void;
};

/** A query with a statement sent ahead of it, in the same transaction and the same round trip. */
class PrefacedQuery extends Query {
  private isPastPreface = false;

  constructor(
    private readonly preface: string,
    config: object,
    callback: Callback,
  ) {
    super({ ...config, queryMode: 'extended' }, callback);
  }

  override prepare(connection: pg.Connection): void {
    connection.parse({ name: '', text: this.preface, types: [] }, true);
    connection.bind({}, true);
    connection.execute({}, true);
    super.prepare(connection);
  }

  override handleCommandComplete(message: unknown, connection: pg.Connection): void {
    if (this.isPastPreface) super.handleCommandComplete(message, connection);
    this.isPastPreface = true;
  }
}

/**
 * A connection that runs all statements with the given settings. Behind a pooler in transaction mode, each transaction
 * may get a different session. There the settings are sent with every transaction, and prepared statements have no
 * names.
 *
 * A commit that Postgres made without its synchronous standby fails with `OutcomeUnknown`.
 */
export class DatabaseClient extends pg.Client {
  /** The backend process id that the server reported on connecting. A pooler reports a false one. */
  declare processID: number;
  private preface?: string;
  private unreplicated?: OutcomeUnknown;

  constructor(config?: pg.ClientConfig) {
    super(config);
    this.on('notice', ({ routine, message }) => {
      if (routine === REPLICATION_WAIT) this.unreplicated = new OutcomeUnknown(message);
    });
  }

  get isPooled(): boolean {
    return this.preface !== undefined;
  }

  async applySettings(settings: Record<string, string | number>): Promise<void> {
    const { rows } = await this.query(
      "SELECT pg_backend_pid() AS pid, current_setting('synchronous_commit') AS commit, current_setting('transaction_isolation') AS isolation",
    );
    const [{ pid, commit, isolation }] = rows;
    const skipsStandby = commit === 'off' || commit === 'local';
    // Always set, so that a later change to the server's setting does not reach this connection.
    const all = Object.entries({ ...settings, synchronous_commit: skipsStandby ? 'on' : commit });
    const statements = (verb: string): string =>
      all.map(([name, value]) => `${verb} ${name} = '${value}';`).join(' ');
    if (pid === this.processID) {
      await this.query(`${statements('SET')} SET default_transaction_isolation = 'read committed'`);
    } else if (isolation === 'read committed') {
      this.preface = `DO $$ BEGIN ${statements('SET LOCAL')} END $$`;
    } else {
      throw new Error(
        "Behind a pooler, the database's default_transaction_isolation must be read committed.",
      );
    }
  }

  // biome-ignore lint/suspicious/noExplicitAny: it stands in for every one of pg's overloads
  override query(given: any, values?: any, callback?: Callback): any {
    const send = (done: Callback): void =>
      this.send(given, values, (error, result) => done(this.failureOf(error), result));
    return callback ? send(callback) : promisify(send)();
  }

  private send(given: string | pg.QueryConfig, values: unknown[] | undefined, done: Callback): void {
    const config =
      typeof given === 'string' ? { text: given, values } : { ...given, values: values ?? given.values };
    if (this.preface === undefined) super.query(config, done);
    else if (this.getTransactionStatus() !== 'I') super.query({ ...config, name: '' }, done);
    else super.query(new PrefacedQuery(this.preface, { ...config, name: '' }, done));
  }

  private failureOf(error: Error): Error {
    // This server is no longer the primary. The pool's next connection may reach the one that is.
    if (error instanceof pg.DatabaseError && error.code === READ_ONLY) void this.end();
    const { unreplicated } = this;
    this.unreplicated = undefined;
    return unreplicated ?? error;
  }
}
