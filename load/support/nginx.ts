import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createSecureContext, type SecureContext } from 'node:tls';
import { Agent, type Dispatcher } from 'undici';
import { WebSocket } from 'ws';
import { writePrivate } from '../../src/cli/embedded/folders.js';
import { freePort } from '../../src/cli/embedded/server-process.js';
import type { Post } from '../../src/client/api.js';
import { SetupError } from '../../src/infra/errors.js';
import type { OnStop } from '../../src/infra/lifetime.js';
import { packageFile } from '../../src/infra/package-files.js';
import { Daemon } from '../stores/daemon.js';
import { throwawayFolder } from './nodes.js';
import { until } from './until.js';

const TEMP_PATHS = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'];
/** ECDSA, as the docs advise. */
const CERTIFICATE =
  'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=nginx -addext subjectAltName=IP:127.0.0.1 -out cert.pem -keyout key.pem';
const START_MS = 20_000;

export const onPath = (command: string): string | undefined =>
  [...(process.env.PATH ?? '').split(':'), '/usr/sbin']
    .map((folder) => join(folder, command))
    .find(existsSync);

export interface Nginx {
  /** Of `/graphql`. */
  url: string;
  /** Its certificate. */
  ca: string;
  /** Has its logs. */
  folder: string;
}

/** A loopback address in a /24 of its own. Connecting from one takes Linux. */
export const loopbackAddress = (index: number): string => `127.${1 + (index >> 8)}.${index & 255}.1`;

const secureContexts = new Map<string, SecureContext>();

/** Making a TLS context for each connection would take more of the machine than the servers do. */
export function tlsFrom(
  { ca }: Nginx,
  localAddress: string,
): { secureContext: SecureContext; localAddress: string } {
  const secureContext = secureContexts.get(ca) ?? createSecureContext({ ca });
  secureContexts.set(ca, secureContext);
  return { secureContext, localAddress };
}

export const agentFrom = (nginx: Nginx, localAddress: string): Agent =>
  new Agent({ connect: { ...tlsFrom(nginx, localAddress), maxCachedSessions: 0 }, localAddress });

export const postThrough =
  (dispatcher: Dispatcher): Post =>
  async (url, headers, body) => {
    const { origin, pathname: path } = new URL(url);
    const reply = await dispatcher.request({ origin, path, method: 'POST', headers, body });
    return { status: reply.statusCode, text: await reply.body.text() };
  };

export const webSocketFrom = (
  nginx: Nginx,
  localAddress: string,
): (new (
  url: string,
  protocol: string,
) => WebSocket) =>
  class extends WebSocket {
    constructor(url: string, protocol: string) {
      super(url, protocol, tlsFrom(nginx, localAddress));
    }
  };

/** Runs deploy/nginx.conf in front of the nodes, with only its paths, ports and list of nodes changed, and then by `edit`. */
export async function startNginx(
  nodeUrls: string[],
  onStop: OnStop,
  edit = (config: string): string => config,
): Promise<Nginx> {
  const program = onPath('nginx');
  if (!program) throw new SetupError('This needs nginx on the PATH.');
  const [folder, port] = [throwawayFolder(onStop), await freePort()];
  // Under root, its workers run as another user.
  chmodSync(folder, 0o711);
  execFileSync('openssl', CERTIFICATE.split(' '), { cwd: folder, stdio: 'ignore' });
  const ca = readFileSync(join(folder, 'cert.pem'), 'utf8');
  const config = readFileSync(packageFile('deploy/nginx.conf'), 'utf8')
    .replace(/\/(run|etc\/nginx\/tls|var\/log\/nginx)\//g, `${folder}/`)
    .replace('/var/cache/nginx', `${folder}/cache`)
    .replace('http {', `http { ${TEMP_PATHS.map((kind) => `${kind}_temp_path ${folder}/${kind};`).join(' ')}`)
    .replace('listen 80', `listen 127.0.0.1:${await freePort()}`)
    .replace('listen 443', `listen 127.0.0.1:${port}`)
    .replace(/ *server 127\.0\.0\.1:4001 .*\n/, '')
    .replace(/ *server 127\.0\.0\.1:4000 .*\n/, (line) =>
      nodeUrls.map((url) => line.replace('127.0.0.1:4000', new URL(url).host)).join(''),
    );
  const configPath = writePrivate(folder, 'nginx.conf', edit(config));
  const logPath = join(folder, 'log');
  const daemon = new Daemon(
    [program, '-c', configPath, '-e', 'stderr', '-g', 'daemon off;'],
    logPath,
  ).start();
  onStop(() => daemon.kill('SIGTERM'));

  const nginx = { url: `https://127.0.0.1:${port}/graphql`, ca, folder };
  const agent = agentFrom(nginx, '127.0.0.1');
  onStop(() => agent.destroy());
  await until('nginx answers', () => postThrough(agent)(nginx.url, {}, ''), START_MS).catch(() => {
    throw new SetupError(`nginx did not start: ${readFileSync(logPath, 'utf8')}`);
  });
  return nginx;
}
