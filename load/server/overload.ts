import { once } from 'node:events';
import { type ClientHttp2Session, connect } from 'node:http2';
import { setImmediate as nextTick } from 'node:timers/promises';
import { connect as connectTls } from 'node:tls';
import { program } from 'commander';
import { Tally } from '../../src/cli/rehearsal/tally.js';
import { wholeNumber } from '../../src/cli/run.js';
import { httpRunner, type Post } from '../../src/client/api.js';
import { PURCHASE, SERVER_TIME } from '../../src/client/documents.js';
import { isRefusal, keepTrying, mutate } from '../../src/client/refusals.js';
import { compareOrders } from '../support/compare-orders.js';
import { Driver, repeat, type Shopper } from '../support/driver.js';
import { loopbackAddress, type Nginx, startNginx, tlsFrom } from '../support/nginx.js';
import { missedOf, printTallies, runScenario, type Stage, timeoutOption } from '../support/scenario.js';

/** Buyers share these, or their TLS handshakes would take most of the machine. nginx allows 128 requests at once on each. */
const CONNECTIONS = 400;
const PEAK_SHOPPERS = 5000;
const PEAK_SECONDS = 3;
/** The first also warms the servers up. */
const REQUESTS_IN_FLIGHT = [128, 128, 512, 1024];
const TARGET = 0.8;

const options = program
  .name('npm run load:overload --')
  .description(
    'Finds how many purchases two nodes answer in a second through nginx, then sends a multiple of that at once.',
  )
  .option('--times <n>', 'the multiple', wholeNumber(2, 10), 5)
  .addOption(timeoutOption(240))
  .parse()
  .opts<Record<'times' | 'timeout', number>>();

async function openSession(nginx: Nginx, localAddress: string): Promise<ClientHttp2Session> {
  const { origin, hostname: host, port } = new URL(nginx.url);
  const tls = { host, port: Number(port), ...tlsFrom(nginx, localAddress), ALPNProtocols: ['h2'] };
  const session = connect(origin, { createConnection: () => connectTls(tls).setNoDelay() });
  await once(session, 'remoteSettings');
  return session;
}

const postOn =
  (session: ClientHttp2Session): Post =>
  (_url, headers, body) =>
    new Promise((resolve, reject) => {
      const reply = { status: 0, text: '' };
      session
        .request({ ':method': 'POST', ':path': '/graphql', 'content-length': body.length, ...headers })
        .on('response', (head) => (reply.status = Number(head[':status'])))
        .on('data', (chunk: Buffer) => (reply.text += chunk))
        .on('end', () => resolve(reply))
        .on('error', reject)
        .end(body);
    });

/** nginx closes a connection that stays idle, so each stage opens its own. */
async function openConnections(nginx: Nginx, { onStop }: Stage): Promise<Post[]> {
  const posts: Post[] = [];
  await repeat(
    (index) => index < CONNECTIONS,
    async (index) => {
      const session = await openSession(nginx, loopbackAddress(index));
      onStop(() => session.destroy());
      const post = postOn(session);
      // One that has made no request yet is closed sooner.
      await post(nginx.url, { 'content-type': 'application/json' }, JSON.stringify({ query: SERVER_TIME }));
      posts.push(post);
    },
    8,
  );
  return posts;
}

async function runOverload(stage: Stage): Promise<string[]> {
  const nginx = await startNginx(stage.urls, stage.onStop);
  const driver = new Driver(stage);
  const sale = await driver.openSale(100_000_000, {});
  let posts: Post[] = [];
  const orderIds: string[] = [];
  let [purchases, retries] = [0, 0];

  /** With flashgate/client's own waits and retries. Resolves to whether there is an order. */
  async function buy({ jwt, token }: Shopper): Promise<boolean> {
    const api = { url: nginx.url, bearer: () => jwt, post: posts[++purchases % CONNECTIONS] };
    const lines = [{ itemId: sale.items[0]?.id as string }];
    const input = { saleId: sale.id, token, lines, idempotencyKey: String(purchases) };
    const result = await keepTrying(() => mutate(httpRunner(api), PURCHASE, { input }), {
      onWait: () => retries++,
    });
    if (!isRefusal(result)) orderIds.push(result.id);
    return !isRefusal(result);
  }

  const regulars = await driver.shoppers(sale, PEAK_SHOPPERS);
  posts = await openConnections(nginx, stage);
  let peak = 0;
  for (const lanes of REQUESTS_IN_FLIGHT) {
    const endMs = performance.now() + 1000 * PEAK_SECONDS;
    const step = (): Promise<boolean> => buy(regulars[purchases % PEAK_SHOPPERS] as Shopper);
    const { perSecond } = await repeat(() => performance.now() < endMs, step, lanes);
    console.log(`With ${lanes} requests in flight: ${perSecond.toFixed(0)} orders/s`);
    peak = Math.max(peak, perSecond);
  }

  const size = Math.round(options.times * peak);
  const crowd = (await driver.shoppers(sale, PEAK_SHOPPERS + size)).slice(PEAK_SHOPPERS);
  posts = await openConnections(nginx, stage);
  const [orders, startMs] = [new Tally(), performance.now()];
  retries = 0;
  const buying: Promise<unknown>[] = [];
  for (const shopper of crowd) {
    buying.push(buy(shopper).then((hasOrder) => hasOrder && orders.record(startMs, performance.now())));
    // Nothing is sent until this loop yields, so otherwise the nodes would idle while it builds every request.
    if (buying.length % CONNECTIONS === 0) await nextTick();
  }
  await Promise.all(buying);
  printTallies({ Orders: orders });
  // After that, too few are left to keep the nodes busy.
  const busyShare = 1 - 1 / options.times;
  const useful = (1000 * busyShare * orders.count) / orders.percentileMs(100 * busyShare);
  console.log(
    `${orders.count} of ${size} buyers got an order, after ${retries} retries in all. While more than a second's work was left, there were ${useful.toFixed(0)} orders/s: ${((100 * useful) / peak).toFixed(0)}% of the peak.`,
  );
  return [
    ...missedOf([
      [orders.count === size, 'Some buyers got no order.'],
      [useful > TARGET * peak, 'Useful throughput fell to 80% of the peak or less.'],
    ]),
    ...(await compareOrders(stage.env.DATABASE_URL, sale.id, orderIds)),
  ];
}

const variables = { FLASHGATE_TRUSTED_PROXIES: '127.0.0.1' };
await runScenario({ timeout: options.timeout, servers: 2, variables }, runOverload);
