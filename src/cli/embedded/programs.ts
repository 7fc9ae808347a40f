import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, realpathSync, rmSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { createInterface } from 'node:readline/promises';
import { SetupError } from '../../infra/errors.js';
import { isRoot, programCache } from './folders.js';

export interface Program {
  path: string;
  major: number;
}

/** A server program, and its package under each package manager. */
export interface Need {
  title: string;
  commands: string[];
  accepts(major: number): boolean;
  conda?: string;
  apt: string;
  brew: string;
  /** The variable that names a running server instead. */
  variable?: string;
}

const pathFolders = (): string[] => (process.env.PATH ?? '').split(delimiter).filter(Boolean);
const onPath = (command: string): boolean =>
  pathFolders().some((folder) => existsSync(join(folder, command)));

/** Package managers keep these off PATH, one folder per version. */
const versionedFolders = (): string[] =>
  ['/usr/lib/postgresql', '/opt/homebrew/opt', '/usr/local/opt', programCache]
    .filter((parent) => existsSync(parent))
    .flatMap((parent) => readdirSync(parent).map((name) => join(parent, name, 'bin')));

function find(need: Need): Program | undefined {
  for (const folder of [...pathFolders(), '/usr/sbin', ...versionedFolders()]) {
    for (const path of need.commands.map((command) => join(folder, command)).filter(existsSync)) {
      const version = spawnSync(path, ['--version'], { encoding: 'utf8' }).stdout ?? '';
      const major = Number(/(\d+)\.\d/.exec(version)?.[1]);
      if (need.accepts(major)) return { path, major };
    }
  }
}

function installFromConda(spec: string): void {
  console.error(`Installing ${spec} from conda-forge into ${programCache}…`);
  const prefix = join(programCache, spec.replace(/\W+/g, '-'));
  const channel = ['--override-channels', '-c', 'conda-forge'];
  const args = ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, spec];
  const { status } = spawnSync('micromamba', args, { stdio: ['ignore', 2, 2] });
  if (status !== 0) rmSync(prefix, { recursive: true, force: true });
}

function systemCommand(need: Need): string | undefined {
  const sudo = isRoot ? '' : 'sudo ';
  if (onPath('apt-get')) return `${sudo}apt-get update && ${sudo}apt-get install -y ${need.apt}`;
  if (onPath('brew')) return `brew install ${need.brew}`;
}

async function mayRun(need: Need, command: string): Promise<boolean> {
  if (!process.stdin.isTTY) return isRoot;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const question = `Flashgate needs ${need.title}. Install it with this command?\n\n  ${command}\n\n[y/N] `;
  const answer = await terminal.question(question).catch(() => 'no');
  terminal.close();
  return /^y/i.test(answer.trim());
}

/** Finds the program, or installs it: from conda-forge, which needs no root, or with the system's package manager. */
export async function findOrInstall(need: Need): Promise<Program> {
  let program = find(need);
  if (!program && need.conda && onPath('micromamba')) {
    installFromConda(need.conda);
    program = find(need);
  }
  const command = systemCommand(need);
  if (!program && command && (await mayRun(need, command))) {
    console.error(`Running: ${command}`);
    const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
    spawnSync('/bin/sh', ['-c', command], { stdio: ['inherit', 2, 2], env });
    program = find(need);
  }
  if (program) return program;
  const how = command ? `Install it with\n\n  ${command}\n\nor` : 'Install it, or';
  const otherwise = need.variable ? `set ${need.variable} to a running server` : 'put it on PATH';
  throw new SetupError(`Flashgate needs ${need.title}. ${how} ${otherwise}.`);
}

export const programBeside = (program: Program, command: string): string =>
  join(dirname(realpathSync(program.path)), command);
