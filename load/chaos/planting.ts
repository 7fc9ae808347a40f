export const PLANT_NAMES = [
  'no-gate',
  'no-stock-check',
  'empty-yes',
  'ignored-warning',
  'false-no',
  'forgotten-key',
  'stuck-line',
  'endless-turns',
  'endless-holds',
  'early-key',
  'unnoticed-outage',
  'holders-shut-out',
] as const;
export type Plant = (typeof PLANT_NAMES)[number];

/** How to start a node with these faults planted in it. */
export const planting = (plants: readonly Plant[]): { env: NodeJS.ProcessEnv; nodeArgs: string[] } =>
  plants.length > 0
    ? {
        env: { PLANTS: plants.join(',') },
        nodeArgs: [
          '--import',
          import.meta.resolve('reflect-metadata'),
          '--import',
          new URL('./plant-in-sql.js', import.meta.url).href,
          '--import',
          new URL('./plants.js', import.meta.url).href,
        ],
      }
    : { env: {}, nodeArgs: [] };
