import { describe, expect, it } from 'vitest';
import { demoOf, launch, scratchFolder } from './support/command.ts';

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
  it('gives its own console, and no other page, the admin token and a crowd that buys and pays', async () => {
    const demo = await startDemo();
    const call = (method, path, origin) =>
      fetch(`${demo.origin}/demo/${path}`, { method, headers: { origin } });
    for (const origin of ['https://elsewhere.example', 'http://localhost:1']) {
      expect((await call('GET', 'console', origin)).status).toBe(403);
      expect((await call('POST', 'crowd', origin)).status).toBe(403);
    }
    expect((await call('GET', 'crowd', demo.origin)).status).toBe(405);
    const { adminToken } = await (await call('GET', 'console', demo.origin)).json();
    const { saleId } = await (await call('POST', 'crowd', demo.origin)).json();
    const paid = async () =>
      (await demo.ask(`{ orders(saleId: "${saleId}", status: PAID) { nodes { id } } }`, {}, adminToken))
        .orders.nodes;
    await expect.poll(paid, { interval: 200 }).not.toEqual([]);
  });
});
