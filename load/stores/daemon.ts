import type { ChildProcess } from 'node:child_process';
import { spawn } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import { killOnExit } from '../support/nodes.js';

/** A server that a run may kill and start again. */
export class Daemon {
  private child?: ChildProcess;
  private exited?: Promise<unknown>;

  constructor(
    private readonly command: string[],
    private readonly logPath: string,
    private readonly user?: { uid: number; gid: number },
  ) {}

  start(...moreArgs: string[]): this {
    const [program = '', ...args] = this.command;
    const output = openSync(this.logPath, 'a');
    const child = spawn(program, [...args, ...moreArgs], {
      ...this.user,
      cwd: '/',
      stdio: ['ignore', output, output],
    });
    closeSync(output);
    this.child = child;
    // On SIGQUIT Postgres also stops its backends. On SIGKILL it cannot.
    this.exited = killOnExit(child, 'SIGQUIT');
    return this;
  }

  async kill(signal: NodeJS.Signals): Promise<void> {
    this.child?.kill(signal);
    await this.exited;
  }
}
