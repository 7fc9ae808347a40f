import { describe, expect, it } from 'vitest';
import { launch } from './support/command.ts';

async function chaos(...args) {
  const command = launch([process.execPath, 'dist/load/chaos/main.js', ...args]);
  return { code: await command.exited, output: command.output };
}

describe('npm run chaos', { timeout: 200_000 }, () => {
  it('breaks no promise in a short run', async () => {
    const { code, output } = await chaos('--runs', '2');
    expect(output).toContain('2 of 2 runs passed.');
    expect(code).toBe(0);
  });

  it('control: catches a planted breach of each promise', async () => {
    const plants = [
      'no-gate',
      'no-stock-check',
      'empty-yes',
      'false-no',
      'forgotten-key',
      'stuck-line',
      'early-key',
    ];
    const { code, output } = await chaos('--runs', '1', '--seed', '1', '--plant', ...plants);
    expect([...new Set(output.match(/P\d(?=:)/g))].sort(), output).toEqual([
      'P1',
      'P2',
      'P3',
      'P4',
      'P5',
      'P6',
    ]);
    expect(code).toBe(1);
  });
});
