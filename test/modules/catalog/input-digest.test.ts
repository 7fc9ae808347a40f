import { hash } from 'node:crypto';
import { expect, it } from 'vitest';
import { errorOf } from '../../support/api.ts';
import { CREATE_SALE, useShop } from '../../support/shop.ts';

const shop = useShop();

it('recognises a createSale whose digest version 0.1.0 stored, unless a newer setting differs', async () => {
  const input = await shop.saleInput({ holdSeconds: 60 });
  const { createSale } = await shop.node.admin(CREATE_SALE, { input, key: 'old' });
  const { startsAt, endsAt, items } = input;
  const stored = `{"title":"Drop","published":true,"hideCounts":false,"isRehearsal":false,"startsAt":"${startsAt}","endsAt":"${endsAt}","currency":"USD","items":${JSON.stringify(items)},"limitPerBuyer":1,"checkout":"HOLD_THEN_PAY","holdSeconds":60,"admission":"FIRST_COME","turnSeconds":120,"challenge":"NONE","allowProofOfWork":false,"minAnswerMs":0,"answerSpreadMs":0}`;
  await shop.sql('UPDATE sales SET input_digest = $1', [hash('sha256', stored)]);
  expect((await shop.node.admin(CREATE_SALE, { input, key: 'old' })).createSale).toEqual(createSale);
  const changed = { input: { ...input, maxAbandonedHolds: 4 }, key: 'old' };
  expect(errorOf(await shop.node.sendAsAdmin(CREATE_SALE, changed)).field).toBe('idempotencyKey');
});
