import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { writePrivate } from '../../src/cli/embedded/folders.js';
import { findRedis } from '../../src/cli/embedded/redis.js';
import { freePort } from '../../src/cli/embedded/server-process.js';
import type { OnStop } from '../../src/infra/lifetime.js';
import { until } from '../support/until.js';
import { Daemon } from './daemon.js';

export interface Certificate {
  certPath: string;
  keyPath: string;
}

/** Self-signed, for 127.0.0.1. A node trusts it through NODE_EXTRA_CA_CERTS. */
export function makeCertificate(folder: string): Certificate {
  const [certPath, keyPath] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
  const args =
    'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=redis -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', [...args.split(' '), '-out', certPath, '-keyout', keyPath], { stdio: 'ignore' });
  return { certPath, keyPath };
}

export interface RedisSettings {
  folder: string;
  password: string;
  certificate?: Certificate;
  lines: string[];
  isSentinel?: boolean;
}

/** One Redis server or sentinel. */
export class RedisProcess {
  private constructor(
    readonly port: number,
    private readonly settings: RedisSettings,
    private readonly daemon: Daemon,
  ) {}

  static async start(settings: RedisSettings, onStop: OnStop): Promise<RedisProcess> {
    const { password, certificate, lines, isSentinel } = settings;
    const port = await freePort();
    const folder = join(settings.folder, String(port));
    const listening = certificate
      ? [
          ...['port 0', `tls-port ${port}`, 'tls-auth-clients no', 'tls-replication yes', 'tls-cluster yes'],
          ...[
            `tls-cert-file ${certificate.certPath}`,
            `tls-key-file ${certificate.keyPath}`,
            `tls-ca-cert-file ${certificate.certPath}`,
          ],
        ]
      : [`port ${port}`];
    const storing = ['save ""', `masterauth ${password}`, 'repl-diskless-sync-delay 0'];
    const all = [
      'bind 127.0.0.1',
      `dir ${folder}`,
      `requirepass ${password}`,
      ...listening,
      ...(isSentinel ? [] : storing),
      ...lines,
    ];
    const command = [(await findRedis()).path, writePrivate(folder, 'redis.conf', `${all.join('\n')}\n`)];
    const server = new RedisProcess(
      port,
      settings,
      new Daemon(isSentinel ? [...command, '--sentinel'] : command, join(folder, 'log')),
    );
    onStop(() => server.kill());
    await server.start();
    return server;
  }

  async start(...args: string[]): Promise<void> {
    this.daemon.start(...args);
    await until(`Redis answers on ${this.port}`, () => this.call('PING'));
  }

  kill(): Promise<void> {
    return this.daemon.kill('SIGKILL');
  }

  /** On a connection of its own, so that it never meets one that a fault has broken. */
  async call<Reply = string>(command: string, ...args: (string | number)[]): Promise<Reply> {
    const { password, certificate } = this.settings;
    const tls = certificate && { ca: readFileSync(certificate.certPath) };
    const redis = new Redis({
      host: '127.0.0.1',
      port: this.port,
      password,
      tls,
      retryStrategy: () => null,
      enableReadyCheck: false,
      protocol: 2,
    });
    return (redis.on('error', () => {}).call(command, ...args) as Promise<Reply>).finally(() =>
      redis.disconnect(),
    );
  }

  async reports(text: string): Promise<boolean> {
    return (await this.call('INFO')).includes(text);
  }
}
