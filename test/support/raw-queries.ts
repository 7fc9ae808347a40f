// Records the rows of every `$queryRaw` call, and has the compiler check them against the type that the call claims.
import { spawnSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseSync } from '@swc/core';
import { vi } from 'vitest';
import { PrismaClient } from '../../dist/src/infra/postgres/prisma/client.js';
import { RawStatements } from '../../dist/src/infra/postgres/raw-statements.js';
import { scratchFolder } from './scratch.ts';

const METHODS = ['$queryRaw', '$queryRawUnsafe'];

/** The outbox is generic, so its rows are checked against the one event type that the application gives it. */
const OUTBOX = {
  file: 'infra/jobs/outbox.ts',
  instantiate: (source) =>
    `${source.replace(/<Event>(?=\()/, '<_Event>')}\ntype Event = import('../../modules/webhooks/index.js').OutboxEvent;`,
};

/** The raw queries of one file in source order, each with its byte offsets and lines. */
function callsIn(path) {
  const bytes = readFileSync(path);
  if (!bytes.includes(METHODS[0])) return [];
  const lineAt = (offset) => bytes.toString('utf8', 0, offset).split('\n').length;
  const find = (node) => {
    if (!(node instanceof Object)) return [];
    if (!METHODS.includes((node.tag ?? node.callee)?.property?.value))
      return Object.values(node).flatMap(find);
    const [start, end] = [node.span.start - 1, node.span.end - 1];
    return [{ start, end, firstLine: lineAt(start), lastLine: lineAt(end) }];
  };
  const tree = parseSync(bytes.toString(), { syntax: 'typescript', decorators: true });
  return find(tree).sort((a, b) => a.start - b.start);
}

/** Every raw query in src/. `results` will hold one example of each different result that it has returned. */
export const callSites = readdirSync('src', { recursive: true })
  .filter((file) => file.endsWith('.ts') && !file.startsWith('infra/postgres/prisma/'))
  .flatMap((file) => {
    const builtPath = resolve('dist/src', file.replace(/ts$/, 'js'));
    const built = callsIn(builtPath);
    return callsIn(join('src', file)).map((call, index) => ({
      ...call,
      file,
      name: `src/${file}:${call.firstLine}`,
      built: { ...built[index], path: builtPath },
      results: new Map(),
    }));
  });

function callSiteOf(stack) {
  const [, path, line] = /(?:file:\/\/)?(\/[^\s(]*\/dist\/src\/\S+\.js):(\d+)/.exec(stack);
  const site = callSites.find(
    ({ built }) => built.path === decodeURI(path) && built.firstLine <= line && line <= built.lastLine,
  );
  if (!site) throw new Error(`The raw query at ${path}:${line} was not found in the source.`);
  return site;
}

/** The value as a TypeScript expression of the same type. An unexpected class, such as Decimal, fits no claim. */
function expressionOf(value) {
  if (typeof value === 'bigint') return `${value}n`;
  if (!(value instanceof Object)) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(expressionOf)}]`;
  if (value instanceof Date) return 'new Date()';
  if (value instanceof Uint8Array) return 'new Uint8Array()';
  if (value.constructor !== Object) return `Symbol('${value.constructor.name}')`;
  return `{${Object.entries(value).map(([key, field]) => `${JSON.stringify(key)}:${expressionOf(field)}`)}}`;
}

function record(site, rows) {
  // Results that differ only in ids and numbers have the same type.
  const shape = expressionOf(rows).replace(/[\da-f-]{32,}|\d+/g, '0');
  if (!site.results.has(shape)) site.results.set(shape, rows.map(copyOf));
  return rows;
}

/** The caller may change the rows later. Unlike `structuredClone`, this keeps instances of classes as they are. */
function copyOf(value) {
  if (Array.isArray(value)) return value.map(copyOf);
  if (value?.constructor !== Object) return value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, copyOf(field)]));
}

/** Records for every database client in this process. The stack trace tells which call site a query came from. */
export function recordRawQueries() {
  const methods = METHODS.flatMap((name) => [PrismaClient, RawStatements].map((owner) => [owner, name]));
  for (const [{ prototype }, name] of methods) {
    const original = prototype[name];
    vi.spyOn(prototype, name).mockImplementation(function (...args) {
      const site = callSiteOf(new Error().stack);
      return original.apply(this, args).then((rows) => record(site, rows));
    });
  }
}

const CLAIMS = `import type { PrismaPromise } from './infra/postgres/prisma/internal/prismaNamespace.js';
declare global {
  function returns<Rows>(query: PrismaPromise<Rows>, results: NoInfer<Rows>[]): PrismaPromise<Rows>;
}`;

/**
 * Compiles a copy of src/ in which each raw query is wrapped as `returns(query, [results])`. An example is a
 * `{ site, rows }`. Returns the examples that do not fit their site's type, each with the compiler's `error`.
 */
export function findMismatches(examples) {
  const folder = scratchFolder();
  for (const path of ['src', 'tsconfig.json', 'package.json'])
    cpSync(path, join(folder, path), { recursive: true });
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'));
  writeFileSync(join(folder, 'src/claims.ts'), CLAIMS);
  // From the last call to the first, so that each insertion leaves the earlier offsets valid.
  for (const site of callSites.toReversed()) {
    const path = join(folder, 'src', site.file);
    const bytes = readFileSync(path);
    const [before, call, after] = [[0, site.start], [site.start, site.end], [site.end]].map((range) =>
      bytes.subarray(...range),
    );
    const lines = examples.map((example, index) =>
      example.site === site ? `${expressionOf(example.rows)}, // ${index}\n` : '',
    );
    writeFileSync(path, `${before}returns(${call}, [\n${lines.join('')}])${after}`);
  }
  const outbox = join(folder, 'src', OUTBOX.file);
  writeFileSync(outbox, OUTBOX.instantiate(readFileSync(outbox, 'utf8')));

  const { stdout, stderr, status } = spawnSync(
    resolve('node_modules/.bin/tsc'),
    ['--noEmit', '--pretty', 'false'],
    {
      cwd: folder,
      encoding: 'utf8',
      maxBuffer: 2 ** 26,
    },
  );
  if (status !== 0 && !stdout) throw new Error(`The compiler did not run: ${stderr}`);
  return (stdout.match(/^\S.*(\n .*)*/gm) ?? []).map((report) => {
    const [, file, line, error] = /^(\S+)\((\d+),\d+\): (.*)/s.exec(report) ?? [];
    const index =
      file && /\/\/ (\d+)$/.exec(readFileSync(join(folder, file), 'utf8').split('\n')[line - 1])?.[1];
    if (!index) throw new Error(`The copy of src/ does not compile: ${report}`);
    return { ...examples[index], error };
  });
}
