import { NOW_MS } from '../../infra/postgres/clock.js';
import { connectDatabase } from '../../infra/postgres/database.js';
import { CONNECTIONS_PER_PROCESS } from '../../infra/stores.js';
import { type Finding, finding } from './finding.js';

const MAX_CLOCK_OFFSET_MS = 1000;
const SETTINGS = [
  'server_version_num',
  'server_version',
  'server_encoding',
  'fsync',
  'full_page_writes',
  'synchronous_commit',
  'synchronous_standby_names',
  'max_connections',
] as const;

interface Facts {
  settings: Record<(typeof SETTINGS)[number], string>;
  isStandby: boolean;
  standbys: number;
  /** Null unless this user may see their state. */
  syncStandbys: number | null;
  nowMs: number;
}

function replicationOf({ settings, standbys, syncStandbys }: Facts): Finding {
  if (!settings.synchronous_standby_names) {
    return [
      'warn',
      'No standby confirms commits, so a failover can lose acknowledged orders. Set synchronous_standby_names, or never fail over.',
    ];
  }
  const confirming = syncStandbys ?? standbys;
  return finding(
    `Standbys that confirm commits: ${confirming}`,
    confirming > 0,
    'fail',
    'Every commit waits until one is connected.',
  );
}

export async function checkPostgres(url: string, workers: number): Promise<Finding[]> {
  const client = connectDatabase(url, { connections: 1, statementMs: 5000, byIndexOnly: false });
  try {
    // `reset_val` is the server's own setting, without the changes that Flashgate makes for its session.
    const [facts] = await client.$queryRaw<[Facts]>`
      SELECT (SELECT json_object_agg(name, reset_val) FROM pg_settings WHERE name = ANY (${SETTINGS}::text[])) AS settings,
        pg_is_in_recovery() AS "isStandby", count(*)::int AS standbys,
        sum((sync_state IN ('sync', 'quorum'))::int)::int AS "syncStandbys", ${NOW_MS} AS "nowMs"
      FROM pg_stat_replication`;
    const offsetMs = Date.now() - facts.nowMs;
    const { settings } = facts;
    const needed = workers * CONNECTIONS_PER_PROCESS;
    return [
      finding(
        `Postgres is version ${settings.server_version}`,
        Number(settings.server_version_num) >= 150_000,
        'fail',
        'It must be 15 or later.',
      ),
      finding(
        `It is a ${facts.isStandby ? 'standby' : 'primary'}`,
        !facts.isStandby,
        'fail',
        'DATABASE_URL must name the primary.',
      ),
      finding(
        `The database is in ${settings.server_encoding}`,
        settings.server_encoding === 'UTF8',
        'fail',
        'It must be in UTF8.',
      ),
      finding(
        `fsync is ${settings.fsync}`,
        settings.fsync === 'on',
        'fail',
        'A power cut would lose acknowledged orders.',
      ),
      finding(
        `full_page_writes is ${settings.full_page_writes}`,
        settings.full_page_writes === 'on',
        'warn',
        'That is safe only on storage that never writes part of a page.',
      ),
      [
        'ok',
        `synchronous_commit is ${settings.synchronous_commit}${['off', 'local'].includes(settings.synchronous_commit) ? ', and Flashgate turns it on for itself' : ''}.`,
      ],
      replicationOf(facts),
      finding(
        `max_connections is ${settings.max_connections}, and this node opens up to ${needed}`,
        needed < Number(settings.max_connections),
        'warn',
        'Raise it, unless you use PgBouncer.',
      ),
      finding(
        `This machine's clock is ${offsetMs} ms from Postgres's`,
        Math.abs(offsetMs) <= MAX_CLOCK_OFFSET_MS,
        'warn',
        "Sales and JWTs use Postgres's clock, so make sure that it is correct. Run NTP on both.",
      ),
    ];
  } catch (error) {
    const { message, cause } = error as Error;
    return [['fail', `Cannot use Postgres (DATABASE_URL): ${(cause as Error)?.message || message.trim()}`]];
  } finally {
    await client.$disconnect();
  }
}
