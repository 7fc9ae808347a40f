import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { describe, expect, inject, it } from 'vitest';
import { queryOnce } from '../../dist/load/support/nodes.js';
import { ADMIN_TOKEN, JWT_SECRET } from '../support/api.ts';
import { buyInDemo, demoOf, launch } from '../support/command.ts';
import { scratchFolder } from '../support/scratch.ts';

const FLASHGATE = [process.execPath, 'dist/src/cli/main.js'];
const DEMO = [...FLASHGATE, 'demo', '--opens-in', '0', '--crowd', '0'];
const SECRETS = { FLASHGATE_ADMIN_TOKEN: ADMIN_TOKEN, FLASHGATE_JWT_SECRET: JWT_SECRET };

const storeUrls = (folder) =>
  ['postgres', 'redis'].map((name) => new URL(readFileSync(join(folder, `${name}.url`), 'utf8')));
const isListening = ({ port, hostname }) =>
  new Promise((resolve) => {
    const socket = connect(port, hostname, () => resolve(Boolean(socket.destroy()))).on('error', () =>
      resolve(false),
    );
  });
const listening = (urls) => Promise.all(urls.map(isListening));

describe('flashgate demo', () => {
  it('keeps its orders through a stop, a kill -9, and a kill -9 of its stores, and leaves nothing running', async () => {
    const folder = scratchFolder();
    const start = async () => {
      const command = launch(DEMO, { FLASHGATE_DATA_DIR: folder });
      return { command, demo: await demoOf(command), urls: storeUrls(folder) };
    };
    let { command, demo, urls } = await start();
    const { id } = await buyInDemo(demo);
    const expectOrderKept = async () => {
      ({ command, demo, urls } = await start());
      expect(await demo.ask(`{ order(id: "${id}") { id } }`, {}, demo.adminToken)).toEqual({ order: { id } });
    };

    expect(await command.stop('SIGINT')).toBe(0);
    expect(await listening(urls)).toEqual([false, false]);
    await expectOrderKept();

    await command.stop('SIGKILL');
    const orphans = urls;
    await expectOrderKept();
    expect(await listening(orphans)).toEqual([false, false]);

    const redis = new Redis(urls[1].href);
    const redisPid = /process_id:(\d+)/.exec(await redis.info('server'))[1];
    redis.disconnect();
    const postgresPid = readFileSync(join(folder, 'postgres/postmaster.pid'), 'utf8').split('\n')[0];
    for (const pid of [postgresPid, redisPid]) process.kill(Number(pid), 'SIGKILL');
    await command.stop('SIGKILL');
    await expectOrderKept();
  }, 120_000);

  it('guards its stores and its sign-in, and runs a crowd', async () => {
    const folder = scratchFolder();
    const command = launch([...FLASHGATE, 'demo', '--opens-in', '0', '--crowd', '5'], {
      FLASHGATE_DATA_DIR: folder,
    });
    const demo = await demoOf(command);
    const [postgres, redis] = storeUrls(folder);
    expect(await queryOnce(postgres.href, 'SHOW listen_addresses')).toEqual([
      { listen_addresses: '127.0.0.1' },
    ]);
    await expect(queryOnce(Object.assign(postgres, { password: 'guess' }).href, 'SELECT 1')).rejects.toThrow(
      /password/,
    );
    const stranger = new Redis(Number(redis.port), {
      lazyConnect: true,
      retryStrategy: null,
      protocol: 2,
      enableReadyCheck: false,
    });
    await expect(stranger.on('error', () => {}).get('key')).rejects.toThrow(/NOAUTH/);
    stranger.disconnect();
    for (const file of ['postgres.password', 'postgres.url', 'redis.conf', 'demo-jwt-secret']) {
      expect(statSync(join(folder, file)).mode & 0o077).toBe(0);
    }
    expect((await fetch(demo.signInUrl, { headers: { origin: 'https://elsewhere.example' } })).status).toBe(
      403,
    );
    await expect.poll(() => command.output).toContain('ORDER × 5');
  });

  it('stops when the npm that started it is killed', async () => {
    const folder = scratchFolder();
    const npm = launch(['/bin/sh', '-c', '"$@" & wait', 'npm', ...DEMO], {
      FLASHGATE_DATA_DIR: folder,
      npm_lifecycle_event: 'start',
    });
    const urls = [new URL((await demoOf(npm)).url), ...storeUrls(folder)];
    await npm.stop('SIGKILL');
    expect(await listening(urls)).toEqual([false, false, false]);
  });

  it('refuses to listen beyond loopback', async () => {
    const command = launch(DEMO, { FLASHGATE_DATA_DIR: scratchFolder(), HOST: '0.0.0.0' });
    expect([await command.exited, command.output]).toEqual([
      1,
      expect.stringContaining('HOST must be a loopback address'),
    ]);
  });
});

describe('flashgate serve', () => {
  const failure = async (env) => {
    const command = launch([...FLASHGATE, 'serve'], { FLASHGATE_DATA_DIR: scratchFolder(), ...env });
    expect(await command.exited).toBe(1);
    return command.output;
  };

  it('names everything that is missing or wrong', async () => {
    expect(await failure({ FLASHGATE_JWT_SECRET: 'short', PORT: 'eighty' })).toBe(
      'PORT must be a whole number from 0 to 65535.\nFLASHGATE_ADMIN_TOKEN is not set.\nFLASHGATE_JWT_SECRET must have at least 32 characters.\n',
    );
  });

  it('says which store refuses it, without printing the password', async () => {
    const { databaseUrl, redisUrl } = inject('stores');
    const wrong = Object.assign(new URL(databaseUrl), {
      password: 'hunter2hunter2',
      pathname: 'no_such_database',
    }).href;
    const output = await failure({ ...SECRETS, DATABASE_URL: wrong, REDIS_URL: redisUrl });
    expect(output).toMatch(/^Cannot connect to Postgres \(DATABASE_URL\): .+\n$/);
    expect(output).not.toContain('hunter2');
  });

  it('asks for the Postgres that made the data: root runs the command, anyone else is shown it', async () => {
    const [folder, bin] = [scratchFolder(), scratchFolder()];
    mkdirSync(join(folder, 'postgres'));
    writeFileSync(join(folder, 'postgres/PG_VERSION'), '99\n');
    writeFileSync(join(folder, 'postgres.password'), 'secret');
    writeFileSync(join(bin, 'apt-get'), '#!/bin/sh\necho "stand-in apt-get $*"\n', { mode: 0o755 });
    const output = await failure({ ...SECRETS, FLASHGATE_DATA_DIR: folder, PATH: bin });
    expect(output).toMatch(
      /needs PostgreSQL 99, which made this data folder[\s\S]*apt-get install -y postgresql-99[\s\S]*DATABASE_URL/,
    );
    expect(output.includes('stand-in apt-get install -y postgresql-99')).toBe(process.getuid() === 0);
  });
});
