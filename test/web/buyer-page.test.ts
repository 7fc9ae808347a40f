import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { SignJWT } from 'jose';
import { describe, expect, it, onTestFinished } from 'vitest';
import { WebSocket } from 'ws';
import { SaleClient } from '../../dist/src/client/index.js';
import { pseudonymOf } from '../../dist/src/infra/redis/pseudonym.js';
import { JWT_SECRET, newBuyer } from '../support/api.ts';
import { PHONE, useBrowser } from '../support/browser.ts';
import { button, inspect, isGrey, onPurchases, press, see, visit } from '../support/buyer-page.ts';
import { QUIZ } from '../support/crowd.ts';
import { expire } from '../support/money.ts';
import { inMs, useShop } from '../support/shop.ts';

const shop = useShop({ FLASHGATE_SHOP_NAME: 'The "Corner" Shop', FLASHGATE_PROOF_OF_WORK_TRIES: '40' });
const browser = useBrowser();

async function shoeSale({ stock = [10], product, ...input } = {}) {
  const { createProduct } = await shop.node.admin(
    'mutation ($input: ProductInput!) { createProduct(input: $input) { id } }',
    { input: { name: 'Comet Runner', description: 'A light running shoe.', ...product } },
  );
  const items = stock.map((units, index) => ({
    productId: createProduct.id,
    sku: `COMET-${index}`,
    label: `EU ${40 + index}`,
    price: 12_900,
    stock: units,
  }));
  return shop.createSale({ title: 'November drop', items, ...input });
}

async function openPage(input, options, node = shop.node) {
  const [sale, page] = await Promise.all([shoeSale(input), browser.newPage(options)]);
  return { sale, page, buyer: await visit(page, node, sale) };
}

const onlyOrder = async (sale) => {
  const ids = await shop.orderIds(sale);
  expect(ids).toHaveLength(1);
  return shop.money.order({ id: ids[0] });
};
const busyFor = (retryAfterMs) => ({
  status: 503,
  json: { errors: [{ message: 'Busy', extensions: { code: 'UNAVAILABLE', retryAfterMs } }] },
});
const focused = (page) => page.evaluate(() => document.activeElement.textContent);

describe("the buyer's page", () => {
  it('takes a buyer from waiting to paid by keyboard alone, with a clock that is 10 minutes fast', async () => {
    const sale = await shoeSale({ ...QUIZ, stock: [4, 0, 7], startsAt: inMs(300_000), minAnswerMs: 1500 });
    const page = await browser.newPage();
    await page.clock.setSystemTime(Date.now() + 600_000);
    const buyer = await visit(page, shop.node, sale);
    await shop.money.credit(buyer, 50_000);
    await see(page, 'The button lights up');
    expect(await page.evaluate(() => Date.now())).toBeGreaterThan(Date.parse(sale.startsAt));
    expect(await page.getByRole('timer').textContent()).toMatch(/^(05:00|04:[345]\d)$/);
    expect(page.url()).not.toContain(buyer.jwt);
    await see(page, 'The "Corner" Shop');
    await inspect(page, 'waiting');

    const { keyboard } = page;
    await button(page, '中文').focus();
    for (const key of ['Tab', 'ArrowRight', 'ArrowRight', 'Tab', 'Enter']) await keyboard.press(key);
    expect([await focused(page), await isGrey(page, 'Not started yet')]).toEqual(['Not started yet', true]);

    const place = await button(page, 'Not started yet').boundingBox();
    const { startsAt } = await shop.updateSale(sale, { startsAt: inMs(1500) });
    await page.getByRole('button', { name: 'Buy now', disabled: false }).waitFor();
    expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(startsAt));
    expect(await button(page, 'Buy now').boundingBox()).toEqual(place);
    await inspect(page, 'open');

    await keyboard.press('Enter');
    await see(page, 'Six times seven?');
    await keyboard.type('41\n');
    await see(page, 'That was not right');
    await inspect(page, 'wrong-answer');
    await keyboard.type('42\n');
    await see(page, 'Reserved for you');
    expect(await focused(page)).toBe('Reserved for you');
    expect(await page.getByRole('timer').last().textContent()).toMatch(/^(15:00|14:[345]\d)$/);
    await see(page, 'Wallet balance: $500.00');
    await inspect(page, 'held');

    for (const key of ['Tab', 'Enter']) await keyboard.press(key);
    await see(page, 'Paid. It’s yours!');
    expect(await onlyOrder(sale)).toMatchObject({ status: 'PAID', total: 12_900 });
    expect(await shop.remaining(sale)).toEqual([4, 0, 6]);
    expect(await shop.money.balance(buyer)).toBe(37_100);
    await inspect(page, 'paid');
  });

  it('lights the button at the start where sockets are blocked and the clock is 10 minutes slow, in Chinese', async () => {
    const sale = await shoeSale({
      currency: 'CNY',
      startsAt: '2040-11-10T16:00:00Z',
      endsAt: '2040-11-11T16:00:00Z',
    });
    const page = await browser.newPage({ locale: 'zh-CN', timezoneId: 'Asia/Shanghai', viewport: PHONE });
    await page.clock.setSystemTime(Date.now() - 600_000);
    await page.routeWebSocket('**/graphql', (socket) => socket.close({ code: 1011 }));
    // Told to stay away for an hour, the page asks for its token again only when it has a reason to.
    let isSentAway = false;
    await page.route('**/graphql', (route) => {
      if (isSentAway || !route.request().postData()?.includes('PollAccess')) return route.continue();
      isSentAway = true;
      return route.fulfill(busyFor(3_600_000));
    });
    await visit(page, shop.node, sale);
    await expect.poll(() => isSentAway).toBe(true);
    await page.evaluate(() => dispatchEvent(new Event('online')));
    const [days, hours, minutes] = (await page.getByRole('timer').textContent()).match(/\d+/g).map(Number);
    const minutesLeft = (Date.parse(sale.startsAt) - Date.now()) / 60_000;
    expect(Math.abs((days * 24 + hours) * 60 + minutes - minutesLeft)).toBeLessThan(2);
    await see(page, /^11月11日.*0:00/);
    await see(page, /^¥129\.00$/);
    await see(page, '即将开抢');
    expect(await page.locator('html').getAttribute('lang')).toBe('zh-Hans');
    await inspect(page, 'days-ahead');
    await shop.updateSale(sale, { startsAt: inMs(0) });
    await press(page, '立即抢购');
    await see(page, '抢购成功，待付款');
    await press(page, 'English');
    await see(page, 'Reserved for you');
  });

  it('places one order however it is hammered, and another only when asked', async () => {
    const { sale, page, buyer } = await openPage({ limitPerBuyer: 3, stock: [5, 5] }, { viewport: PHONE });
    await shop.money.credit(buyer, 50_000);
    const sent = await onPurchases(page);
    await press(page, 'Buy now');
    await see(page, 'Choose one of the options first');
    await inspect(page, 'choose-first');
    await page.getByRole('radio', { name: 'EU 41' }).check();
    await button(page, 'Buy now').evaluate((element) => [element.click(), element.click(), element.click()]);
    await see(page, 'Reserved for you');
    // The next click of the same run, on the button that has come up under the pointer.
    await button(page, /^Pay /).dispatchEvent('click', { detail: 2 });
    await inspect(page, 'buy-another');
    expect([sent.length, (await onlyOrder(sale)).status]).toEqual([1, 'HELD']);

    await press(page, 'Buy another');
    expect(await page.getByLabel('Quantity').locator('option').allTextContents()).toEqual(['1', '2']);
    await page.getByLabel('Quantity').selectOption('2');
    await press(page, 'Buy now');
    await see(page, '× 2');
    expect([await shop.remaining(sale), await button(page, 'Buy another').count()]).toEqual([[5, 2], 0]);
  });

  it('places one order between two tabs, and shows it and its payment in both', async () => {
    const { sale, page, buyer } = await openPage({ limitPerBuyer: 5 });
    await shop.money.credit(buyer, 12_900);
    const tabs = [page, await page.context().newPage()];
    await visit(tabs[1], shop.node, sale, buyer);
    const held = [];
    for (const tab of tabs) await onPurchases(tab, (purchase) => held.push(purchase));
    for (const tab of tabs) await press(tab, 'Buy now');
    await expect.poll(() => held.length).toBe(2);
    await Promise.all(held.map((purchase) => purchase.send()));
    await press(tabs[1], /^Pay /);
    for (const tab of tabs) await see(tab, 'Paid. It’s yours!');
    expect((await onlyOrder(sale)).status).toBe('PAID');
  });

  it.each([
    ['before the purchase arrived', () => {}],
    ['after it committed', (purchase) => purchase.loseReply()],
  ])('ends with one order after a reload %s', async (_, cutOff) => {
    const { sale, page } = await openPage({ ...QUIZ, limitPerBuyer: 5 });
    let isCutOff = false;
    const sent = await onPurchases(page, async (purchase, count) => {
      if (count > 1) return purchase.send();
      await cutOff(purchase);
      isCutOff = true;
    });
    await press(page, 'Buy now');
    await page.getByLabel('Your answer').fill('42');
    await press(page, 'Submit');
    await expect.poll(() => isCutOff).toBe(true);
    await page.reload();
    await see(page, 'Reserved for you');
    await expect.poll(() => page.evaluate(() => localStorage.length)).toBe(0);
    expect(sent).toEqual([sent[0], sent[0]]);
    await onlyOrder(sale);
  });

  it('says when the server has gone, and finishes the purchase once it is back', async () => {
    const node = await shop.addNode();
    const { sale, page } = await openPage({}, {}, node);
    await see(page, 'The sale is open');
    await node.stop();
    await press(page, 'Buy now');
    await see(page, 'Checking whether your order went through');
    await see(page, 'The sale is out of reach');
    await inspect(page, 'server-gone');
    await shop.addNode({ env: { PORT: new URL(node.url).port } });
    await see(page, 'Reserved for you');
    await shop.money.confirm(await onlyOrder(sale));
    await see(page, 'Paid. It’s yours!');
    await page.getByText('The sale is out of reach').waitFor({ state: 'detached' });
  });

  it('follows the stock as it sells out and comes back, and keeps an answer for another size', async () => {
    const questions = [
      { prompt: 'Which is a fruit?', answers: ['Pear'], choices: ['Pear', 'Pebble', 'Pencil'] },
    ];
    const { sale, page } = await openPage({ stock: [1, 1], challenge: 'QUIZ', questions });
    await page.getByRole('radio', { name: 'EU 40 1 left' }).check();
    await press(page, 'Buy now');
    await see(page, 'Which is a fruit?');
    await inspect(page, 'multiple-choice');
    const rival = await shop.node.enter(sale);
    const { id: challengeId } = await shop.node.challenge(rival, sale);
    const rivals = await shop.node.purchase(rival, { challengeId, answer: 'Pear' });
    await press(page, 'Pear');
    await see(page, 'Others have just reserved the last ones');
    await button(page, 'All reserved').waitFor();
    await inspect(page, 'all-held');

    await shop.money.confirm(rivals);
    await shop.adjustStock(sale.items[1], -1);
    await page.getByRole('radio', { name: 'EU 41' }).check();
    await see(page, 'Everything has been sold');
    expect(await isGrey(page, 'Sold out')).toBe(true);
    await inspect(page, 'sold-out');
    await shop.adjustStock(sale.items[1], 1);
    await page.getByRole('radio', { name: 'EU 41 1 left' }).waitFor();
    // A node may go on saying "sold out" for a moment, and pressing again is all that takes.
    await expect
      .poll(
        async () => {
          await button(page, 'Buy now').evaluateAll((found) => found[0]?.click());
          return page.getByText('Reserved for you').count();
        },
        { interval: 300 },
      )
      .toBe(1);
  });

  it('says what it is waiting for, and can be called off meanwhile', async () => {
    const { sale, page } = await openPage({ ...QUIZ, minAnswerMs: 60_000 });
    const sent = await onPurchases(page, (purchase) => purchase.refuse(busyFor(60_000).json.errors));
    await press(page, 'Buy now');
    await page.getByLabel('Your answer').pressSequentially('42\n');
    await see(page, /Sending your answer in \d\d s/);
    await inspect(page, 'answer-waiting');
    await press(page, 'Cancel');
    await press(page, 'Buy now');
    await see(page, 'It is very busy');
    await inspect(page, 'busy');
    await press(page, 'Stop trying');
    await see(page, 'The sale is open');
    expect([sent.length, sent[0].answer, await shop.orderIds(sale)]).toEqual([1, '42', []]);
  });

  it('shows a pause, an expiry, a cancellation and the end', async () => {
    const { sale, page } = await openPage();
    await see(page, 'The sale is open');
    await shop.steer('pauseSale', sale);
    await see(page, 'The shop has paused the sale');
    expect(await isGrey(page, 'Paused')).toBe(true);
    await inspect(page, 'paused');
    await shop.steer('resumeSale', sale);
    await press(page, 'Buy now');
    await press(page, /^Pay /);
    await see(page, 'There is not enough in your wallet');
    await expire(shop, await onlyOrder(sale));
    await see(page, 'Not paid in time');
    await inspect(page, 'expired');
    await press(page, 'Buy now');
    await press(page, 'Cancel order');
    await inspect(page, 'cancelling');
    await press(page, 'Yes, cancel it');
    await see(page, 'Order cancelled');
    expect(await shop.remaining(sale)).toEqual([10]);
    await shop.steer('endSale', sale);
    await see(page, 'This sale has ended');
    expect(await isGrey(page, 'Sale ended')).toBe(true);
    await inspect(page, 'ended');
  });

  it('shows markup in a product, a question and an address as text', async () => {
    const markup = (where) => `<img src=x onerror="alert(1)"><b>${where}</b>`;
    const { sale, page } = await openPage(
      {
        title: markup('title'),
        product: { name: markup('name'), description: markup('description'), imageUrl: '/no-such.png' },
        challenge: 'QUIZ',
        questions: [
          { prompt: markup('prompt'), answers: [markup('right')], choices: [markup('right'), '&amp;'] },
        ],
      },
      { viewport: PHONE },
    );
    const expectText = async (...places) => {
      for (const place of places) await see(page, markup(place));
      expect(await page.locator('b, img[src=x]').count()).toBe(0);
    };
    await press(page, 'Buy now');
    await expectText('title', 'name', 'description', 'prompt', 'right');
    await press(page, markup('right'));
    await press(page, 'Add address');
    await page.getByLabel('Full name').fill(markup('recipient'));
    await page.getByLabel('Street and number').fill(markup('street'));
    await page.getByLabel('City or town').fill(' ');
    await page.getByLabel('Country or region').selectOption('China');
    await press(page, 'Save address');
    await see(page, 'Please check “City or town”');
    await inspect(page, 'address-form');
    await page.getByLabel('City or town').fill('杭州');
    await press(page, 'Save address');
    await expectText('recipient', 'street');
    await inspect(page, 'markup');
    const order = await onlyOrder(sale);
    expect(order.address).toMatchObject({
      name: markup('recipient'),
      city: '杭州',
      country: 'CN',
      phone: null,
    });
    await shop.money.confirm(order);
    await shop.money.fulfil(order);
    await see(page, 'On its way');
    expect(await button(page, 'Change address').count()).toBe(0);
  });

  it('counts down the wait after a wrong choice, and then asks again', async () => {
    const choices = ['Pear', 'Pebble', 'Pencil', 'Penguin'];
    const questions = [{ prompt: 'Which is a fruit?', answers: ['Pear'], choices }];
    const { sale, page, buyer } = await openPage({ challenge: 'QUIZ', questions });
    await press(page, 'Buy now');
    await press(page, 'Pebble');
    await see(page, 'You can try again in');
    expect(await focused(page)).toMatch(/^That was not right.You can try again in (01:00|00:[345]\d)$/);
    expect(await button(page, 'Pear').count()).toBe(0);
    await inspect(page, 'wait-after-miss');

    await press(page, 'Cancel');
    // As if most of the minute had passed.
    await shop.redis.hset(
      `${shop.keyPrefix}{${sale.id}}:wrong`,
      pseudonymOf(buyer.id),
      `1 ${Date.now() - 56_000}`,
    );
    await press(page, 'Buy now');
    await see(page, 'Trying again in');
    await press(page, 'Pear');
    await see(page, 'Reserved for you');
  });

  it('shows the units that are left after a partial refund', async () => {
    const { sale, page, buyer } = await openPage({ limitPerBuyer: 3 });
    const lines = (quantity) => [{ itemId: sale.items[0].id, quantity }];
    const order = await shop.node.purchase(await shop.node.enter(sale, buyer.id), { lines: lines(3) });
    await shop.money.confirm(order);
    await see(page, '× 3');
    await shop.money.refund(order, { lines: lines(1) });
    await see(page, '× 2 (1 refunded)');
    await inspect(page, 'partly-refunded');
  });

  it('offers another picture, or a calculation in its place, and sells for wallet money', async () => {
    const input = {
      challenge: 'CAPTCHA',
      allowProofOfWork: true,
      checkout: 'PAY_FROM_WALLET',
      currency: 'JPY',
      hideCounts: true,
    };
    const { sale, page, buyer } = await openPage(input);
    const picture = () => page.getByAltText('Characters to type').getAttribute('src');
    await press(page, 'Buy now for ¥12,900');
    const first = await picture();
    await inspect(page, 'captcha');
    await press(page, 'Show another picture');
    await expect.poll(picture).not.toBe(first);
    await press(page, 'Cancel');
    await expect.poll(() => focused(page)).toBe('Buy now for ¥12,900');
    await press(page, /^Buy now/);
    await press(page, 'I cannot see the picture');
    await see(page, 'There is not enough in your wallet');
    await inspect(page, 'wallet-short');
    await shop.money.credit(buyer, 20_000, { currency: 'JPY' });
    await press(page, /^Buy now/);
    await see(page, 'Wallet balance: ¥7,100');
    expect((await onlyOrder(sale)).status).toBe('PAID');
  });

  it.each([
    ['TURNSTILE', 'turnstile', 'https://challenges.cloudflare.com/**'],
    ['HCAPTCHA', 'hcaptcha', 'https://js.hcaptcha.com/**'],
  ])("passes on the token of a stand-in for %s's widget", async (kind, global, scriptUrl) => {
    const verifier = createServer(async (request, response) => {
      const [token, cdata] = new URLSearchParams(await text(request)).get('response').split('/');
      response.end(JSON.stringify({ success: token === 'token-for-site-key', cdata }));
    }).listen(0, '127.0.0.1');
    await once(verifier, 'listening');
    onTestFinished(() => verifier.close().closeAllConnections());
    const node = await shop.addNode({
      env: {
        [`FLASHGATE_${kind}_SITE_KEY`]: 'site-key',
        [`FLASHGATE_${kind}_SECRET`]: 'secret',
        [`FLASHGATE_${kind}_VERIFY_URL`]: `http://127.0.0.1:${verifier.address().port}/`,
      },
    });
    const [sale, page] = await Promise.all([shoeSale(), browser.newPage()]);
    await shop.updateSale(sale, { challenge: kind }, node);
    await page.route(scriptUrl, (route) =>
      route.fulfill({
        contentType: 'text/javascript',
        body: `window.${global} = { render: (box, { sitekey, cData, callback }) => callback('token-for-' + sitekey + '/' + cData), remove() {} };
          ${new URL(route.request().url()).searchParams.get('onload')}();`,
      }),
    );
    await visit(page, node, sale);
    await press(page, 'Buy now');
    await see(page, 'Reserved for you');
    await onlyOrder(sale);
  });

  it('tells a visitor who cannot buy why not', async () => {
    const { sale, page } = await openPage({ presale: {} });
    await see(page, 'This presale is not open to your account');
    await inspect(page, 'not-invited');
    await press(page, 'Sign out');
    await see(page, 'The shop has not set up signing in');
    expect(await page.evaluate(() => sessionStorage.getItem('flashgate:jwt'))).toBeNull();
    await inspect(page, 'signed-out');
    for (const id of [crypto.randomUUID(), 'nonsense']) {
      await page.goto(`${shop.node.origin}/?sale=${id}`);
      await see(page, 'This sale is not here');
    }
    await inspect(page, 'not-found');
    await shoeSale({ title: 'Next week', startsAt: inMs(600_000) });
    await page.goto(shop.node.origin);
    await see(page, 'Next week');
    await inspect(page, 'list');
    await page.locator(`a[href$="${sale.id}"]`).click();
    await see(page, 'Comet Runner');
  });
});

describe('in a fair line', () => {
  const join = async (sale, itemId) => {
    const rival = await newBuyer();
    const { id: challengeId } = await shop.node.challenge(rival, sale);
    const input = { saleId: sale.id, lines: [{ itemId }], challengeId, answer: '42' };
    await shop.node.ask(
      'mutation ($input: JoinLineInput!) { joinLine(input: $input) { __typename } }',
      { input },
      rival.jwt,
    );
    return () => shop.node.ask(`mutation { leaveLine(saleId: "${sale.id}") { __typename } }`, {}, rival.jwt);
  };
  const answer = (page) => page.getByLabel('Your answer').pressSequentially('42\n');

  it('shows the place, switches size with no second challenge, outlasts a reload, and buys at the turn', async () => {
    const { sale, page } = await openPage({ ...QUIZ, admission: 'FAIR_LINE', stock: [1, 1] });
    const leavers = [];
    for (const index of [0, 0, 1]) leavers.push(await join(sale, sale.items[index].id));
    await page.getByRole('radio', { name: 'EU 40' }).check();
    await press(page, 'Join the line');
    await answer(page);
    await see(page, /^Your place in line 2$/);
    expect(await isGrey(page, 'You are in line')).toBe(true);
    await inspect(page, 'line-waiting');

    await page.getByRole('radio', { name: 'EU 41' }).check();
    await inspect(page, 'line-switching');
    await press(page, 'Wait for this instead');
    await see(page, /^Your place in line 1$/);
    await page.evaluate(() => sessionStorage.removeItem('flashgate:item'));
    await page.reload();
    await page.getByRole('radio', { name: 'EU 41', checked: true }).waitFor();

    await leavers[2]();
    await see(page, 'It is your turn');
    await expect.poll(() => page.title()).toBe('It is your turn! November drop');
    expect(await page.getByRole('timer').last().textContent()).toMatch(/^(02:00|01:[345]\d)$/);
    await inspect(page, 'line-turn');
    expect(await shop.orderIds(sale)).toEqual([]);
    await press(page, 'Buy now');
    await see(page, 'Comet Runner · EU 41');
    expect((await onlyOrder(sale)).status).toBe('HELD');
  });

  it('joins before the start, leaves, misses a turn, and keeps a place when sold out', async () => {
    const { sale, page } = await openPage({
      admission: 'FAIR_LINE',
      stock: [1],
      startsAt: inMs(600_000),
      turnSeconds: 1,
    });
    await see(page, 'Everyone in line at the start is shuffled');
    await inspect(page, 'line-early');
    await press(page, 'Join the line');
    await see(page, 'Places are drawn at the start');
    await press(page, 'Leave the line');
    await inspect(page, 'line-leaving');
    await press(page, 'Yes, leave');
    await press(page, 'Join the line');
    await see(page, 'Places are drawn at the start');
    await shop.updateSale(sale, { startsAt: inMs(0) });
    await see(page, 'Your turn ran out');
    await inspect(page, 'line-missed');

    await shop.updateSale(sale, { turnSeconds: 120 });
    const rival = await newBuyer();
    const lines = [{ itemId: sale.items[0].id, quantity: 1 }];
    const client = new SaleClient({
      url: shop.node.url,
      saleId: sale.id,
      bearer: () => rival.jwt,
      webSocketImpl: WebSocket,
    });
    onTestFinished(() => client.close());
    const order = await client.buy({ lines });
    await press(page, 'Join the line again');
    await see(page, 'Your place in line');
    await shop.money.confirm(order);
    await see(page, 'Your place is kept');
    await inspect(page, 'line-sold-out');
    await shop.money.refund(order);
    await press(page, 'Buy now');
    await see(page, 'Reserved for you');
  });
});

describe("with the shop's sign-in and checkout", () => {
  const env = { FLASHGATE_SIGN_IN_URL: '/shop/sign-in?from=drop', FLASHGATE_CHECKOUT_URL: '/shop/checkout' };

  it.each([
    ['with', env],
    ['without', {}],
  ])('lets no link sign its reader in, %s a sign-in URL', async (_, env) => {
    const node = await shop.addNode({ env });
    const [sale, page, stranger] = await Promise.all([shoeSale(), browser.newPage(), newBuyer()]);
    for (const [index, state] of ['', '&state=', '&state=undefined'].entries()) {
      await page.goto(`${node.origin}/?sale=${sale.id}&link=${index}#jwt=${stranger.jwt}${state}`);
      await see(page, 'Comet Runner');
      expect(await page.getByText(stranger.id).count()).toBe(0);
      expect(await page.evaluate(() => sessionStorage.getItem('flashgate:jwt'))).toBeNull();
    }
  });

  it("signs in, in the link's language, asks again when the JWT runs out, and links only where it was told to", async () => {
    const node = await shop.addNode({ env });
    const [sale, page] = await Promise.all([shoeSale(), browser.newPage({ locale: 'zh-CN' })]);
    // A JWT is accepted for 30 s past its `exp`.
    const lifetimes = ['28s ago', '1h'];
    await page.route('**/shop/sign-in?*', async (route) => {
      const asked = new URL(route.request().url()).searchParams;
      const jwt = await new SignJWT({ sub: 'customer-7' })
        .setProtectedHeader({ alg: 'HS256' })
        .setExpirationTime(lifetimes.shift())
        .sign(Buffer.from(JWT_SECRET));
      const location = `/?sale=${asked.get('sale')}&checkoutUrl=/elsewhere#jwt=${jwt}&state=${asked.get('state')}`;
      await route.fulfill({ status: 303, headers: { location } });
    });
    await page.goto(`${node.origin}/?sale=${sale.id}&lang=en#sign-in`);
    await see(page, 'customer-7');
    await see(page, 'Your sign-in has run out');
    await inspect(page, 'lapsed');
    await press(page, 'Sign in to buy');
    await press(page, 'Buy now');
    const link = await page.getByRole('link', { name: 'Go to checkout' }).getAttribute('href');
    const order = await onlyOrder(sale);
    expect([order.buyerId, link]).toEqual(['customer-7', `${node.origin}/shop/checkout?order=${order.id}`]);
    await inspect(page, 'checkout');
  });

  it('offers the sign-in while the entrance is closed, for a buyer who has a turn', async () => {
    const node = await shop.addNode({ env });
    const [sale, page] = await Promise.all([shoeSale(), browser.newPage()]);
    await page.route('**/shop/sign-in?*', (route) => route.fulfill({ body: "The shop's sign-in" }));
    const setEntrance = (percent) =>
      shop.node.admin(`mutation { setEntrance(percent: ${percent}) { entrancePercent } }`);
    await setEntrance(0);
    onTestFinished(() => setEntrance(100));
    await expect
      .poll(async () => (await node.send(`{ sale(id: "${sale.id}") { id } }`)).errors)
      .toBeDefined();
    await page.goto(`${node.origin}/?sale=${sale.id}`);
    await press(page, 'Sign in to buy');
    await see(page, "The shop's sign-in");
    expect(new URL(page.url()).searchParams.get('sale')).toBe(sale.id);
  });

  it.each(['javascript:alert(1)', '//elsewhere.example', 'http://shop.example/pay'])(
    'does not start with the link %s',
    async (url) => {
      await expect(shop.addNode({ env: { FLASHGATE_CHECKOUT_URL: url } })).rejects.toThrow(
        'FLASHGATE_CHECKOUT_URL must be an https URL',
      );
    },
  );
});
