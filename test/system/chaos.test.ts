import { describe, expect, it } from 'vitest';
import { launch } from '../support/command.ts';

async function chaos(...args) {
  const command = launch([process.execPath, 'dist/load/chaos/main.js', ...args]);
  return { code: await command.exited, output: command.output };
}

/** With this seed the fault comes late enough to meet holds and turns. */
const runWith = (fault, ...plants) =>
  chaos('--runs', '1', '--seed', '12', '--fault', fault, ...plants.flatMap((plant) => ['--plant', plant]));

describe('npm run chaos', { timeout: 200_000 }, () => {
  it('breaks no promise in a short run', async () => {
    const { code, output } = await chaos('--runs', '2');
    expect(output).toContain('2 of 2 runs passed.');
    expect(code).toBe(0);
  });

  it('sells everything and takes payments with Redis absent for the whole sale', async () => {
    const { code, output } = await runWith('Redis absent for the whole sale');
    expect(output).toContain('1 of 1 runs passed.');
    expect(code).toBe(0);
  });

  it.each([
    ['ignored-warning', 'commits cancelled, then a failover', /P2: .* which Postgres lacks/],
    ['unnoticed-outage', 'every API frozen', /P7: /],
    ['holders-shut-out', 'entrance shut', /P7: .* the entrance turned its buyer away/],
  ])('control: catches %s under the fault "%s"', async (plant, fault, problem) => {
    const { code, output } = await runWith(fault, plant);
    expect(output).toMatch(problem);
    expect(code).toBe(1);
  });

  it('control: catches a planted breach of each of the first six promises', async () => {
    const plants = [
      'no-gate',
      'no-stock-check',
      'empty-yes',
      'false-no',
      'forgotten-key',
      'stuck-line',
      'early-key',
    ];
    const { code, output } = await runWith('every API frozen', ...plants);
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
