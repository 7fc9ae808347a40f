// Imports go down these lists. src/services.ts wires up whatever must go the other way.
const MODULES = [
  'reports',
  'purchase',
  'payments',
  'buyers',
  'webhooks',
  'abuse',
  'uptime',
  'orders',
  'fair-line',
  'challenges',
  'access',
  'inventory',
  'wallet',
  'catalog',
];
const WIRING = '[^/]+\\.ts$';
const LAYERS = [
  'cli/',
  WIRING,
  'server/',
  ...MODULES.map((name) => `modules/${name}/`),
  'api/',
  'infra/',
  'client/',
];

const pathOf = (layer) => `^src/${layer}`;

export default {
  forbidden: [
    ...LAYERS.slice(1).map((layer, index) => ({
      name: 'imports-go-down',
      severity: 'error',
      from: { path: pathOf(layer) },
      to: { path: LAYERS.slice(0, index + 1).map(pathOf) },
    })),
    {
      name: 'every-folder-has-a-layer',
      severity: 'error',
      from: {},
      to: { path: '^src/', pathNot: LAYERS.map(pathOf) },
    },
    {
      name: 'use-a-module-through-its-index',
      severity: 'error',
      from: { path: '^src/(modules/[^/]+/|)' },
      to: { path: '^src/modules/', pathNot: ['/index\\.ts$', '^src/$1[^/]+$'] },
    },
    { name: 'unresolved', severity: 'error', from: {}, to: { path: '^\\.', couldNotResolve: true } },
  ],
  options: { parser: 'swc', exclude: ['node_modules', '^src/infra/postgres/prisma/'] },
};
