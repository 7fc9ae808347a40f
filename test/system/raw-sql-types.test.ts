import { beforeAll, describe, expect, it } from 'vitest';
import { callSites, findMismatches, recordRawQueries } from '../support/raw-queries.ts';
import { runScenario, SETTINGS } from '../support/raw-query-scenario.ts';
import { useShop } from '../support/shop.ts';

beforeAll(recordRawQueries);
const shop = useShop(SETTINGS);

const resultsOf = (site) => [...site.results.values()];
const firstRowOf = (site) => resultsOf(site).flat()[0];

/** Each changes a real result in one way that its claimed type must reject. */
const PLANTED = {
  'a renamed column': ['infra/postgres/primary.ts', ({ nowMs, ...row }) => ({ ...row, now_ms: nowMs })],
  'a bigint for a number': ['infra/postgres/primary.ts', (row) => ({ ...row, nowMs: 1n })],
  'a string for a number': ['infra/postgres/primary.ts', (row) => ({ ...row, nowMs: '1' })],
  'a null': ['infra/postgres/primary.ts', (row) => ({ ...row, id: null })],
  'a wrong type inside JSON': [
    'modules/catalog/read-sales.ts',
    ({ sale }) => ({ sale: { ...sale, stock: { ...sale.stock, version: '1' } } }),
  ],
};

describe('the raw queries in src/', () => {
  it('all return rows in the scenario (if not: add a step to raw-query-scenario.ts)', async () => {
    await runScenario(shop);
    expect(callSites).not.toEqual([]);
    await expect
      .poll(() => callSites.filter((site) => !firstRowOf(site)).map(({ name }) => name))
      .toEqual([]);
  });

  it('return the types that they claim', () => {
    const examples = callSites.flatMap((site) => resultsOf(site).map((rows) => ({ site, rows })));
    const errors = findMismatches(examples).map(({ site, error }) => `${site.name}: ${error}`);
    expect([...new Set(errors)]).toEqual([]);
  });

  it('would fail that check with a planted mismatch, at every call that claims a type', () => {
    const kinds = Object.entries(PLANTED).map(([label, [file, change]]) => {
      const site = callSites.find((site) => site.file === file);
      return { site, rows: [change(firstRowOf(site))], label };
    });
    // The warm-up only opens connections. It ignores its result and claims no type.
    const everywhere = callSites
      .filter(({ file }) => file !== 'warm-up.ts')
      .map((site) => ({ site, rows: [{ ...firstRowOf(site), unclaimed: 1 }], label: site.name }));
    const planted = [...kinds, ...everywhere];
    const labelsOf = (examples) => new Set(examples.map(({ label }) => label));
    expect(labelsOf(findMismatches(planted))).toEqual(labelsOf(planted));
  });
});
