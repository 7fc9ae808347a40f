import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build } from 'esbuild';

const OUT = 'dist/web';
/** A reference from index.html to a file in the page's folder, such as `src="./main.tsx"`. */
const LOCAL_FILE = /(?<=\b(?:src|href)=")\.\/[^"]+/g;

async function buildPage(name) {
  const folder = join('web', name);
  const html = readFileSync(join(folder, 'index.html'), 'utf8');
  const { metafile } = await build({
    entryPoints: (html.match(LOCAL_FILE) ?? []).map((file) => join(folder, file)),
    outdir: join(OUT, 'assets'),
    entryNames: `${name}-[name]-[hash]`,
    chunkNames: `${name}-[name]-[hash]`,
    assetNames: `${name}-[name]-[hash]`,
    loader: { '.svg': 'copy', '.png': 'copy' },
    tsconfig: 'web/tsconfig.json',
    target: ['chrome93', 'firefox94', 'safari15.4'],
    format: 'esm',
    bundle: true,
    splitting: true,
    minify: true,
    metafile: true,
  });
  const outputs = Object.entries(metafile.outputs);
  const assetOf = (source) =>
    (outputs.find(([, { entryPoint }]) => entryPoint === source) ??
      outputs.find(([, { inputs }]) => source in inputs))[0];
  // Relative, so that the pages also work under a proxy's path prefix.
  const linked = html.replace(LOCAL_FILE, (file) => `assets/${basename(assetOf(join(folder, file)))}`);
  writeFileSync(join(OUT, `${name}.html`), linked);
}

/** Turns each web/NAME/index.html into dist/web/NAME.html, and the files that it refers to into hashed assets. */
export async function buildWeb() {
  rmSync(OUT, { recursive: true, force: true });
  mkdirSync(OUT, { recursive: true });
  await Promise.all(
    readdirSync('web')
      .filter((name) => existsSync(join('web', name, 'index.html')))
      .map(buildPage),
  );
}
