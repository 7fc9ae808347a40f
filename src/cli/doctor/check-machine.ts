import { spawnSync } from 'node:child_process';
import type { Config } from '../../infra/config.js';
import { readIfPresent } from '../embedded/folders.js';
import { type Finding, finding } from './finding.js';

/** File descriptors for the stores, the log and the webhooks. */
const SPARE_FILES = 1000;
const MIN_BACKLOG = 4096;

export function checkMachine({ FLASHGATE_MAX_SOCKETS: sockets }: Config): Finding[] {
  // A child inherits the limit that Node has raised for itself.
  const files = spawnSync('/bin/sh', ['-c', 'ulimit -n'], { encoding: 'utf8' }).stdout.trim();
  const needed = 2 * sockets + SPARE_FILES;
  const backlog = readIfPresent('/proc/sys/net/core', 'somaxconn')?.trim();
  const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);
  return [
    finding(
      `Node is version ${process.versions.node}`,
      major > 20 || (major === 20 && minor >= 19),
      'fail',
      'It must be 20.19 or later.',
    ),
    finding(
      `A process may open ${files} files`,
      !(Number(files) < needed),
      'warn',
      `${sockets} buyers, each with a socket and an HTTP connection, need ${needed}. Raise ulimit -n, or lower FLASHGATE_MAX_SOCKETS.`,
    ),
    ...(backlog
      ? [
          finding(
            `net.core.somaxconn is ${backlog}`,
            Number(backlog) >= MIN_BACKLOG,
            'warn',
            `Raise it to ${MIN_BACKLOG} or more, or connections will be dropped in a rush.`,
          ),
        ]
      : []),
  ];
}
