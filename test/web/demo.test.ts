import { describe, expect, it } from 'vitest';
import { sampleWish } from '../../dist/src/cli/rehearsal/sample-sale.js';
import { useBrowser } from '../support/browser.ts';
import { inspect, press, see } from '../support/buyer-page.ts';
import { demoOf, launch } from '../support/command.ts';
import { scratchFolder } from '../support/scratch.ts';

const browser = useBrowser();

async function startDemo() {
  const command = launch(
    [process.execPath, 'dist/src/cli/main.js', 'demo', '--opens-in', '0', '--crowd', '0'],
    {
      FLASHGATE_DATA_DIR: scratchFolder(),
    },
  );
  const demo = await demoOf(command);
  return { ...demo, origin: new URL(demo.url).origin };
}

describe('the demo', () => {
  it('signs a visitor in with money to spend, and gives its own console alone the admin token and a crowd', async () => {
    const demo = await startDemo();
    const page = await browser.newPage();
    await page.goto(demo.origin);
    await press(page, 'Sign in to buy');
    await see(page, 'The sale is open');

    const call = (method, path, origin) =>
      fetch(`${demo.origin}/demo/${path}`, { method, headers: { origin } });
    for (const origin of ['https://elsewhere.example', 'http://localhost:1']) {
      expect((await call('GET', 'console', origin)).status).toBe(403);
      expect((await call('POST', 'crowd', origin)).status).toBe(403);
    }
    expect((await call('GET', 'crowd', demo.origin)).status).toBe(405);
    const { adminToken } = await (await call('GET', 'console', demo.origin)).json();
    const { saleId } = await (await call('POST', 'crowd', demo.origin)).json();

    await page.getByRole('radio', { name: 'EU 41' }).check();
    await inspect(page, 'demo');
    await press(page, 'Buy now');
    const prompt = await page.getByText(/^(How many|Which of|What colour).*\?$/).textContent();
    const answer = sampleWish({ items: [] }, 0).solve({ prompt });
    if (prompt.startsWith('Which of')) await press(page, answer);
    else await page.getByLabel('Your answer').pressSequentially(`${answer}\n`);
    await press(page, 'Pay $129.00 from wallet');
    await see(page, 'Paid. It’s yours!');

    const paid = async () =>
      (await demo.ask(`{ orders(saleId: "${saleId}", status: PAID) { nodes { id } } }`, {}, adminToken))
        .orders.nodes;
    await expect.poll(paid, { interval: 200 }).not.toEqual([]);
  });
});
