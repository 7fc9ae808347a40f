import { readConfig } from '../../infra/config.js';
import { checkMachine } from './check-machine.js';
import { checkPostgres } from './check-postgres.js';
import { checkRedis } from './check-redis.js';
import type { Finding } from './finding.js';

/** Checks what `flashgate serve` would run on, and changes nothing. */
export async function doctor(): Promise<void> {
  const config = readConfig(process.env);
  const { DATABASE_URL: databaseUrl, REDIS_URL: redisUrl } = config;
  const embedded = (variable: string): Finding[] => [
    [
      'warn',
      `${variable} is not set, so that server would be embedded: on this machine alone, with no standby.`,
    ],
  ];
  const findings = [
    ...checkMachine(config),
    ...(databaseUrl ? await checkPostgres(databaseUrl, config.FLASHGATE_WORKERS) : embedded('DATABASE_URL')),
    ...(redisUrl ? await checkRedis(redisUrl) : embedded('REDIS_URL')),
  ];
  for (const [verdict, text] of findings) console.log(`${verdict.padEnd(5)} ${text}`);
  process.exitCode = findings.some(([verdict]) => verdict === 'fail') ? 1 : 0;
}
