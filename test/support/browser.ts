import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import axe from 'axe-core';
import { chromium } from 'playwright-core';
import { afterAll, afterEach, beforeAll, expect, inject } from 'vitest';

export const PHONE = { width: 375, height: 740 };
export const DESKTOP = { width: 1280, height: 800 };

/** Chromium logs each failed request and socket, which tests cause on purpose. */
const NETWORK_NOISE = /^(Failed to load resource|WebSocket connection to)/;

/**
 * One Chromium for a test file. A test fails if one of its pages throws, logs an error or breaks its
 * Content-Security-Policy. Call it after `useShop`, so that pages close before their servers.
 */
export function useBrowser() {
  let browser: import('playwright-core').Browser;
  const faults = [];

  beforeAll(async () => {
    const { path, problem } = inject('chromium');
    if (!path) throw new Error(problem);
    browser = await chromium.launch({ executablePath: path, args: ['--disable-gpu', '--disable-quic'] });
  });
  afterEach(async () => {
    await Promise.all(browser.contexts().map((context) => context.close()));
    expect(faults.splice(0)).toEqual([]);
  });
  afterAll(() => browser?.close());

  return {
    /** A blank tab in a new profile, with Playwright's context options. `page.context().newPage()` opens a second. */
    async newPage(options = {}) {
      const context = await browser.newContext({
        viewport: DESKTOP,
        locale: 'en-US',
        timezoneId: 'UTC',
        reducedMotion: 'reduce',
        ...options,
      });
      context.setDefaultTimeout(20_000);
      context.on('weberror', (fault) => faults.push(fault.error().stack));
      context.on('console', (message) => {
        if (message.type() === 'error' && !NETWORK_NOISE.test(message.text())) faults.push(message.text());
      });
      return context.newPage();
    },
  };
}

/** What axe rates serious or critical in the page as it stands. */
export async function seriousViolations(page) {
  if (!(await page.evaluate('"axe" in window'))) await page.evaluate(axe.source);
  const { violations } = await page.evaluate('axe.run({ preload: false, resultTypes: ["violations"] })');
  return violations
    .filter(({ impact }) => impact === 'serious' || impact === 'critical')
    .flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html}\n${failureSummary}`));
}

/** With SCREENSHOTS set to a folder, saves the page there at phone and desktop width. */
export async function photograph(page, name) {
  const folder = process.env.SCREENSHOTS;
  if (!folder) return;
  mkdirSync(folder, { recursive: true });
  const before = page.viewportSize();
  for (const [width, size] of Object.entries({ phone: PHONE, desktop: DESKTOP })) {
    await page.setViewportSize(size);
    await page.screenshot({ path: join(folder, `${name}-${width}.png`), fullPage: true, caret: 'initial' });
  }
  await page.setViewportSize(before);
}
