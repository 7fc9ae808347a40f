import { readdirSync, readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { seriousViolations, useBrowser } from '../support/browser.ts';
import { useShop } from '../support/shop.ts';

const shop = useShop();
const browser = useBrowser();
const get = (path, init) => fetch(`${shop.node.origin}/${path}`, init);

describe('the pages', () => {
  it('can be kept by a CDN: the page briefly, and its assets for good', async () => {
    const page = await get('?sale=any');
    expect(page.headers.get('cache-control')).toMatch(/^public, max-age=10\b/);
    const assets = (await page.text()).match(/assets\/[^"]+/g);
    expect(assets).toHaveLength(3);
    for (const asset of assets) {
      expect(asset).toMatch(/-[A-Z0-9]{8}\.\w+$/);
      const { status, headers } = await get(asset);
      expect([status, headers.get('content-encoding')]).toEqual([200, 'gzip']);
      expect(headers.get('cache-control')).toContain('immutable');
    }
    expect((await get('', { headers: { 'if-none-match': page.headers.get('etag') } })).status).toBe(304);
    const plain = await get(assets[0], { headers: { 'accept-encoding': 'gzip;q=0' } });
    expect(plain.headers.has('content-encoding')).toBe(false);
    const missing = await get('assets/buyer-main-00000000.js');
    expect([missing.status, missing.headers.get('cache-control')]).toEqual([404, 'no-store']);
    expect((await get('', { method: 'POST' })).status).toBe(405);
  });

  it('are found with a slash at the end', async () => {
    const { status, url } = await get('console/?from=bookmark');
    expect([status, url]).toEqual([200, `${shop.node.origin}/console?from=bookmark`]);
  });

  it("keep all of the buyer's script under 50 kB, gzipped", () => {
    const scripts = readdirSync('dist/web/assets').filter((file) => /^buyer-.*\.js$/.test(file));
    const sizes = scripts.map((file) => gzipSync(readFileSync(`dist/web/assets/${file}`)).length);
    expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(50_000);
  });

  it('run under a policy that lets in nothing inline', async () => {
    const page = await browser.newPage();
    const policy = (await page.goto(shop.node.origin)).headers()['content-security-policy'];
    expect(policy).toMatch(/^default-src 'none'; script-src 'self'; style-src 'self';/);
    expect(policy).toContain("require-trusted-types-for 'script'");
    await page.getByRole('heading').waitFor();
    expect(await seriousViolations(page)).toEqual([]);
    await page.evaluate(() => document.body.append(document.createElement('button')));
    expect(await seriousViolations(page)).toEqual([expect.stringContaining('button-name')]);
  });
});
