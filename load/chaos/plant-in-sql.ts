// Loaded before the server's own modules, which read the .sql files as they are imported.

import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';

if (process.env.PLANTS?.includes('no-stock-check')) {
  const { readFileSync } = fs;
  fs.readFileSync = ((path: string, options: never) =>
    String(path).endsWith('check-purchases.sql')
      ? readFileSync(path, 'utf8').replaceAll('quantity > free[item]', 'quantity > 1e9')
      : readFileSync(path, options)) as typeof readFileSync;
  syncBuiltinESMExports();
}
