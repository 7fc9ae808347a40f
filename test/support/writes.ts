import { ADMIN_TOKEN, newBuyer, PURCHASE } from './api.ts';
import { JOIN } from './line.ts';
import { CONFIRM, changeWallet, onOrder } from './money.ts';
import { PRICE } from './replicated-shop.ts';

/** 'YES', or the code of the refusal or error. */
export async function answerOf(node, query, variables, bearer) {
  const { data, errors } = await node.send(query, variables, bearer);
  return errors?.[0].extensions.code ?? Object.values(data)[0].code ?? 'YES';
}

/**
 * One call of each kind that changes an order, a wallet or a line, ready to send. Each has its own buyer and sale,
 * so that none waits for another's lock. `send(node)` makes or repeats the call, and `count()` gives how many
 * times the primary has it.
 */
export async function prepareWrites(shop) {
  const [node] = shop.nodes;
  const write = (subject, query, variables, bearer, rows) => ({
    ...subject,
    send: (on) => answerOf(on, query, variables, bearer),
    count: async () => (await shop.sql(`SELECT FROM ${rows}`, [subject.buyer.id])).length,
  });
  const ordersThatAre = (status) => `orders WHERE buyer_id = $1 AND status = '${status}'`;

  async function enter(settings) {
    const sale = await shop.createSale(settings);
    const buyer = await node.enter(sale);
    // A node's first token for a sale takes a write, which would stall ahead of the call itself.
    await Promise.all(shop.nodes.map((other) => other.access(buyer, sale)));
    await node.money.credit(buyer, PRICE);
    return { sale, buyer };
  }
  async function purchase(settings, status) {
    const { sale, buyer } = await enter(settings);
    return write({ sale, buyer }, PURCHASE, { input: buyer.input }, buyer.jwt, ordersThatAre(status));
  }
  async function hold() {
    const { sale, buyer } = await enter();
    return { sale, buyer, order: await node.purchase(buyer) };
  }
  async function changeOrder(field, status) {
    const held = await hold();
    return write(held, onOrder(field), { id: held.order.id }, held.buyer.jwt, ordersThatAre(status));
  }
  async function confirmPayment() {
    const held = await hold();
    const input = { orderId: held.order.id, reference: held.order.id, currency: 'USD', amount: PRICE };
    return write(held, CONFIRM, { input }, ADMIN_TOKEN, ordersThatAre('PAID'));
  }
  async function changeBalance(verb) {
    const buyer = await newBuyer();
    await node.money.credit(buyer, PRICE);
    const input = { buyerId: buyer.id, currency: 'USD', amount: PRICE, idempotencyKey: 'change' };
    const rows = "ledger JOIN wallets ON id = wallet_id WHERE buyer_id = $1 AND idempotency_key = 'change'";
    return write({ buyer }, changeWallet(verb), { input }, ADMIN_TOKEN, rows);
  }
  async function joinLine() {
    const sale = await shop.createSale({ admission: 'FAIR_LINE' });
    const buyer = await newBuyer();
    const input = { saleId: sale.id, lines: [{ itemId: sale.items[0].id }] };
    return write({ sale, buyer }, JOIN, { input }, buyer.jwt, 'line_entries WHERE buyer_id = $1');
  }

  // A node sends one batch of wallet changes at a time, so neighbours here start on different nodes.
  // Each node gets only two, because a write that waits for the standby keeps one of the node's few connections.
  const kinds = {
    purchase: () => purchase({}, 'HELD'),
    walletPurchase: () => purchase({ checkout: 'PAY_FROM_WALLET' }, 'PAID'),
    payOrder: () => changeOrder('payOrder', 'PAID'),
    cancelOrder: () => changeOrder('cancelOrder', 'CANCELLED'),
    confirmPayment,
    creditWallet: () => changeBalance('credit'),
    debitWallet: () => changeBalance('debit'),
    joinLine,
  };
  const all = await Promise.all(
    Object.entries(kinds).map(async ([name, prepare], index) => ({
      ...(await prepare()),
      name,
      node: shop.nodes[index % shop.nodes.length],
    })),
  );
  /** What `act` gives for each write, by name. */
  const each = async (act) =>
    Object.fromEntries(await Promise.all(all.map(async (one) => [one.name, await act(one)])));
  return {
    all,
    each,
    sendAll: (on) => each((one) => one.send(on ?? one.node)),
    counts: () => each((one) => one.count()),
    /** The same value for each write, to compare with. */
    allAre: (value) => Object.fromEntries(all.map(({ name }) => [name, value])),
  };
}
