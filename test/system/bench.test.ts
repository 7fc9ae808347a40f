import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { onPath } from '../../dist/load/support/nginx.js';
import { launch } from '../support/command.ts';

describe.skipIf(!onPath('nginx'))('npm run bench', () => {
  it('runs and audits a small sale on Flashgate and its peers, and draws the chart', async () => {
    const folder = mkdtempSync(join(tmpdir(), 'flashgate-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const chart = join(folder, 'bench.svg');
    const small = '--only rush --runs 1 --buyers 100 --crowd 500'.split(' ');
    const files = ['--chart', chart, '--profile', folder];
    const command = launch([process.execPath, 'dist/load/bench/main.js', ...small, ...files]);
    await command.exited;

    // Whether a target is met depends on the machine.
    expect(command.output).toMatch(/Every run passed its audit|the audit is clean/);
    for (const peer of ['Apollo', 'Mercurius'])
      expect(readFileSync(chart, 'utf8')).toContain(`against ${peer}`);
    const profile = JSON.parse(readFileSync(join(folder, 'rush-flashgate.cpuprofile'), 'utf8'));
    expect(profile.samples.length).toBeGreaterThan(0);
  });
});
