import { describe, expect, it, onTestFinished } from 'vitest';
import { signRehearsalJwt } from '../../dist/src/server/auth/rehearsal-jwt.js';
import { ACCESS, ADMIN_TOKEN, errorOf } from '../support/api.ts';
import { launch } from '../support/command.ts';
import { heldOrder } from '../support/money.ts';
import { listen } from '../support/receiver.ts';
import { CREATE_SALE, useShop } from '../support/shop.ts';

const shop = useShop({ FLASHGATE_WEBHOOK_ALLOWED_NETWORKS: '127.0.0.1/32' });

async function rehearse(args, FLASHGATE_ADMIN_TOKEN = ADMIN_TOKEN) {
  const command = launch([process.execPath, 'dist/src/cli/main.js', 'rehearse', ...args], {
    FLASHGATE_ADMIN_TOKEN,
  });
  return [await command.exited, command.output];
}
const rehearsed = () => shop.sql('SELECT FROM orders JOIN sales s ON s.id = sale_id WHERE is_rehearsal');

describe('flashgate rehearse', () => {
  it("runs a sale with no need of the shop's sign-in, and leaves no order or webhook behind", async () => {
    const node = await shop.addNode({
      env: { FLASHGATE_JWT_SECRET: 'x'.repeat(40), FLASHGATE_JWT_AUDIENCE: 'drop' },
    });
    const receiver = await listen();
    const endpoint = await shop.money.call(
      `mutation { result: addWebhookEndpoint(url: "${receiver.url}") { id secret } }`,
    );
    receiver.secret = endpoint.secret;
    onTestFinished(() => shop.node.admin(`mutation { removeWebhookEndpoint(endpointId: "${endpoint.id}") }`));
    const { sale, order } = await heldOrder(shop);

    const [code, output] = await rehearse([node.url, shop.node.url, '--buyers', '200', '--units', '50']);
    expect(output).toMatch(
      /Orders: 50, at \d+ a second.*Payments: 50, at .*Buyers ended with: [^\n]*ORDER × 50[^\n]*\nThe stock is exact/s,
    );
    expect(code).toBe(0);
    await expect.poll(rehearsed).toEqual([]);
    await expect
      .poll(() =>
        shop.sql("SELECT FROM outbox UNION ALL SELECT FROM webhook_deliveries WHERE state = 'PENDING'"),
      )
      .toEqual([]);
    expect(receiver.received.map(({ data }) => data.orderId)).toEqual([order.id]);
    expect(await shop.check(sale, [order.id])).toEqual([]);
    expect(await shop.money.problems()).toEqual([]);
  });

  it('is in no list while it runs, and keeps its buyers and real ones apart', async () => {
    const sale = await shop.createSale({ isRehearsal: true });
    const actor = { jwt: await signRehearsalJwt(ADMIN_TOKEN, 'someone') };
    const input = {
      saleId: sale.id,
      token: (await shop.node.access(actor, sale)).token,
      lines: [{ itemId: sale.items[0].id }],
      idempotencyKey: 'first',
    };
    const order = await shop.node.purchase(actor, input);
    expect(order.buyerId).toMatch(/^rehearsal-/);
    const real = await shop.node.enter(sale, order.buyerId);
    expect([
      real.input.token,
      (await shop.node.purchase(real, { ...input, idempotencyKey: 'second' })).code,
    ]).toEqual([null, 'NOT_ELIGIBLE']);
    const lists = '{ sales(first: 100) { nodes { id } } }';
    for (const reply of [await shop.node.ask(lists), await shop.node.admin(lists)])
      expect(JSON.stringify(reply)).not.toContain(sale.id);
    expect(JSON.stringify(await shop.node.admin('{ orders { nodes { id } } }'))).not.toContain(order.id);

    const accessTo = async ({ id }, token) =>
      shop.node.send(`query ${ACCESS}`, { id }, await signRehearsalJwt(token, 'someone'));
    expect((await accessTo(sale, ADMIN_TOKEN)).data.purchaseAccess.state).toBe('GRANTED');
    expect((await accessTo(await shop.createSale(), ADMIN_TOKEN)).data.purchaseAccess.state).toBe(
      'NOT_ELIGIBLE',
    );
    expect(errorOf(await accessTo(sale, 'another token')).code).toBe('UNAUTHENTICATED');
    const withMoney = await shop.saleInput({ isRehearsal: true, checkout: 'PAY_FROM_WALLET' });
    expect(errorOf(await shop.node.sendAsAdmin(CREATE_SALE, { input: withMoney })).field).toBe(
      'input.isRehearsal',
    );
    await shop.steer('endSale', sale);
  });

  it('says what is wrong, and ends its sale when its time is up', async () => {
    expect(await rehearse([shop.node.url], '')).toEqual([
      1,
      expect.stringContaining('FLASHGATE_ADMIN_TOKEN is not set'),
    ]);
    expect(await rehearse([shop.node.url], 'wrong')).toEqual([
      1,
      expect.stringContaining("not the deployment's admin token"),
    ]);
    expect(await rehearse(['shop.example'])).toEqual([
      1,
      expect.stringContaining('must be a GraphQL endpoint'),
    ]);
    const node = await shop.addNode({ proxied: true });
    node.postgres.holdRequest('deadline_ms":');
    expect(await rehearse([node.url, '--buyers', '5', '--timeout', '4'])).toEqual([
      1,
      expect.stringContaining('Gave up after 4 s'),
    ]);
    expect(await shop.sql('SELECT FROM sales WHERE is_rehearsal AND ends_at > now()')).toEqual([]);
  });
});
