// Loaded before the server's own modules, which read the .sql files as they are imported.

import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import type { Plant } from './planting.js';

const EDITS: Partial<Record<Plant, [file: string, text: string, replacement: string]>> = {
  'no-stock-check': ['check-purchases.sql', 'quantity > free[item]', 'quantity > 1e9'],
  'stuck-line': ['advance-line.sql', 'EXIT WHEN next_ms > now_ms', 'EXIT'],
  'endless-turns': ['advance-line.sql', 'IF cardinality(overdue) > 0', 'IF false'],
};

for (const name of process.env.PLANTS?.split(',') ?? []) {
  const edit = EDITS[name as Plant];
  if (edit) editOnRead(...edit);
}

function editOnRead(file: string, text: string, replacement: string): void {
  const { readFileSync } = fs;
  fs.readFileSync = ((path: string, options: never) => {
    if (!String(path).endsWith(file)) return readFileSync(path, options);
    const source = readFileSync(path, 'utf8');
    if (!source.includes(text)) throw new Error(`${file} no longer contains "${text}".`);
    return source.replaceAll(text, replacement);
  }) as typeof readFileSync;
  syncBuiltinESMExports();
}
