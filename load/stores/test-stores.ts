import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Option, program } from 'commander';
import { exitWith } from '../../src/cli/run.js';
import { startInSteps } from '../../src/infra/lifetime.js';
import { packageFile } from '../../src/infra/package-files.js';
import { queryOnce } from '../support/nodes.js';
import { startPgBouncer, startPostgres } from './postgres-server.js';
import type { Topology } from './redis-farm.js';
import { RedisFarm } from './redis-farm.js';

const USUAL_TESTS = ['purchase', 'wallet', 'line.test'];

const options = program
  .name('npm run test:stores --')
  .description(
    'Runs tests on another kind of deployment. The servers are the first on PATH, so PATH picks their versions.',
  )
  .argument('[tests...]', 'parts of file names', USUAL_TESTS)
  .addOption(
    new Option('--redis <topology>').choices(['standalone', 'sentinel', 'cluster']).default('standalone'),
  )
  .option('--tls', 'to Redis, and between its servers')
  .option('--pgbouncer', 'in transaction mode')
  .option('--time-zone <name>', "Postgres's", 'UTC')
  .parse()
  .opts<{ redis: Topology; tls?: boolean; pgbouncer?: boolean; timeZone: string }>();

const { code, stop } = await startInSteps(async (onStop) => {
  const postgres = await startPostgres(onStop, [`timezone=${options.timeZone}`]);
  const farm = await RedisFarm.start(options.redis, onStop, options.tls);
  const env = {
    ...process.env,
    DATABASE_URL: options.pgbouncer ? await startPgBouncer(postgres.url, 10, onStop) : postgres.url,
    REDIS_URL: farm.url,
    NODE_EXTRA_CA_CERTS: farm.certificate?.certPath,
  };
  const [version] = await queryOnce<{ text: string }>(
    env.DATABASE_URL,
    "SELECT current_setting('server_version') || ' in ' || current_setting('timezone') AS text",
  );
  const redisVersion = (await farm.primaries[0]?.call('INFO'))
    ?.match(/(redis|valkey)_version:[\d.]+/g)
    ?.at(-1);
  console.log(
    `Postgres ${version?.text}${options.pgbouncer ? ', through PgBouncer' : ''}; ${redisVersion}, ${options.redis}${options.tls ? ', TLS' : ''}`,
  );
  const tests = spawn(packageFile('node_modules/.bin/vitest'), ['run', ...program.processedArgs[0]], {
    env,
    stdio: 'inherit',
  });
  return { code: (await once(tests, 'exit'))[0] as number | null };
}).catch(exitWith);
await stop();
process.exit(code ?? 1);
