import { describe, expect, it } from 'vitest';
import { countBy, outcomeOf, times } from '../../support/api.ts';
import { useBrowser } from '../../support/browser.ts';
import { press, see, visit } from '../../support/buyer-page.ts';
import { lineUp } from '../../support/line.ts';
import { stateOf } from '../../support/money.ts';
import { useShop } from '../../support/shop.ts';

const shop = useShop({ FLASHGATE_RATE_LIMIT: '1000' });
const browser = useBrowser();

const eventsOf = ({ history }) =>
  history.map(({ version, event, status }) => `${version} ${event} ${status}`);

async function freeOrder(input) {
  const sale = await shop.createSale({ price: 0, ...input });
  const buyer = await shop.node.enter(sale);
  return { sale, buyer, order: await shop.node.purchase(buyer) };
}

describe('an order with a total of 0', () => {
  it('is PAID at once, counts as sold, and can be sent and refunded', async () => {
    const { sale, buyer, order } = await freeOrder({ stock: 1 });
    expect(order).toMatchObject({ status: 'PAID', total: 0, payBy: null, version: 1 });
    expect(await shop.node.purchase(buyer)).toEqual(order);
    const stored = await shop.money.order(order);
    expect([stored.paidFromWallet, ...eventsOf(stored)]).toEqual([
      false,
      '1 ORDER_CREATED PAID',
      '1 ORDER_PAID PAID',
    ]);
    expect(await shop.money.pay(buyer, order)).toEqual(stored);
    expect(outcomeOf(await shop.node.purchase(await shop.node.enter(sale)))).toBe('SOLD_OUT');
    expect(await shop.money.problems(sale)).toEqual([]);

    expect((await shop.money.fulfil(order)).fulfilledAt).not.toBeNull();
    expect(await shop.money.refund(order)).toMatchObject({ status: 'REFUNDED', refunds: [{ amount: 0 }] });
    expect([await shop.remaining(sale), await shop.money.problems(sale)]).toEqual([[1], []]);
    expect(await shop.sql('SELECT FROM wallets WHERE buyer_id = $1', [buyer.id])).toEqual([]);
  });

  it('takes one payment for tax and shipping', async () => {
    const { sale, order } = await freeOrder();
    expect((await shop.money.confirm(order, { amount: 700 })).reason).toBe('WRONG_AMOUNT');
    const shipping = await shop.money.confirm(order, { extraAmount: 700 });
    expect([shipping.outcome, eventsOf(shipping.order).at(-1)]).toEqual([
      'APPLIED',
      '3 PAYMENT_APPLIED PAID',
    ]);
    expect((await shop.money.confirm(order, { extraAmount: 700 })).reason).toBe('ALREADY_PAID');
    expect(await shop.money.problems(sale)).toEqual([]);
  });

  it.each(['FIRST_COME', 'FAIR_LINE'])(
    'is PAID beside priced orders that are held, in a %s sale',
    async (admission) => {
      const { items } = await shop.saleInput({ stock: [20, 20] });
      const sale = await shop.createSale({
        admission,
        limitPerBuyer: 2,
        items: [{ ...items[0], price: 0 }, items[1]],
      });
      const [free, priced] = sale.items.map(({ id }) => ({ itemId: id, quantity: 1 }));
      const wishes = Array(4)
        .fill([[free], [priced], [free, priced]])
        .flat()
        .map((lines) => ({ lines }));
      const buyers =
        admission === 'FAIR_LINE'
          ? await lineUp(shop.node, sale, wishes)
          : await times(12, () => shop.node.enter(sale));
      const orders = await times(
        12,
        (n) => buyers[n].buyInTurn?.() ?? shop.node.purchase(buyers[n], wishes[n]),
      );
      expect(countBy(orders.map(({ total, status }) => `${total} ${status}`))).toEqual({
        '0 PAID': 4,
        '500 HELD': 8,
      });
      for (const { id, status, payBy } of orders) {
        const stored = await shop.money.order({ id });
        expect([stateOf(stored), stored.payBy, stored.history.at(-1).status]).toEqual([
          status,
          payBy,
          status,
        ]);
      }
      expect(
        await shop.sql('SELECT held, sold FROM sale_items WHERE sale_id = $1 ORDER BY sku', [sale.id]),
      ).toEqual([
        { held: 4, sold: 4 },
        { held: 8, sold: 0 },
      ]);
      expect(await shop.money.problems(sale)).toEqual([]);
    },
  );

  it("is the buyer's on their page, with nothing to pay", async () => {
    const page = await browser.newPage();
    await visit(page, shop.node, await shop.createSale({ price: 0 }));
    await press(page, 'Buy now');
    await see(page, 'It’s yours!');
    expect(await page.getByRole('button', { name: /Pay|Cancel/ }).count()).toBe(0);
  });
});
