import { type ApiOptions, RequestError, request } from '../../client/api.js';
import type { Order } from '../../client/documents.js';
import { SetupError } from '../../infra/errors.js';
import type { OnStop } from '../../infra/lifetime.js';
import { signRehearsalJwt } from '../../server/auth/rehearsal-jwt.js';
import { runBounded } from '../run.js';
import { Crowd, countsText } from './crowd.js';
import { confirmSamplePayment, createSampleSale, sampleWish } from './sample-sale.js';
import { Tally } from './tally.js';
import { Transport } from './transport.js';

export interface RehearsalOptions {
  buyers: number;
  units: number;
  connections: number;
  timeout: number;
}

const OPENS_IN_MS = 1000;
const UPDATE = 'mutation ($id: ID!, $input: SaleChanges!) { updateSale(saleId: $id, input: $input) { id } }';

/** The time by Postgres's clock, which may differ a lot from this machine's. */
async function serverNowMs(admin: ApiOptions): Promise<number> {
  return Date.parse((await request<{ serverTime: string }>(admin, '{ serverTime }')).serverTime);
}

function report(crowd: Crowd, payments: Tally, startedAtMs: number, answeredAtMs: number): void {
  const summaryOf = (name: string, tally: Tally): string =>
    tally.count > 0
      ? `${name}: ${tally.count}, at ${tally.perSecond.toFixed(0)} a second; p50 ${tally.percentileMs(50).toFixed(0)} ms, p99 ${tally.percentileMs(99).toFixed(0)} ms`
      : `${name}: none`;
  console.log(`Start to last token:  ${crowd.lastTokenAtMs - startedAtMs} ms`);
  console.log(`Start to last answer: ${answeredAtMs - startedAtMs} ms`);
  console.log(
    `${summaryOf('Orders', crowd.replies.orders)}\n${summaryOf('Payments', payments)}\n${summaryOf('Refusals', crowd.replies.refusals)}`,
  );
  console.log(
    `Refusals by code: ${countsText(crowd.refusalCodes)}\nBuyers ended with: ${countsText(crowd.endings)}`,
  );
}

async function runRehearsal(
  urls: string[],
  adminToken: string,
  options: RehearsalOptions,
  onStop: OnStop,
): Promise<{ problems: string[] }> {
  const { buyers, units, connections } = options;
  const admin = { url: urls[0] as string, bearer: () => adminToken };
  for (const url of urls) await request({ ...admin, url }, '{ status { sockets } }');
  const endsAtMs = (await serverNowMs(admin)) + 1000 * options.timeout + 10 * OPENS_IN_MS;
  const settings = {
    title: 'Rehearsal',
    isRehearsal: true,
    startsAt: new Date(endsAtMs - 1),
    endsAt: new Date(endsAtMs),
    minAnswerMs: 0,
    answerSpreadMs: 0,
  };
  const sale = await createSampleSale(admin, { units, sizes: 1, settings });
  // If this fails, the sale ends by itself.
  onStop(() =>
    request(admin, 'mutation ($id: ID!) { endSale(saleId: $id) { id } }', { id: sale.id }).catch(() => {}),
  );

  const signJwt = (buyerId: string): Promise<string> => signRehearsalJwt(adminToken, buyerId);
  const backend = new Transport(connections);
  onStop(() => backend.close());
  const payments = new Tally();
  const outcomes: Promise<string>[] = [];
  const pay = async (order: Order, url: string): Promise<string> => {
    const sentAtMs = performance.now();
    const outcome = await confirmSamplePayment({ ...admin, url, post: backend.post }, order);
    payments.record(sentAtMs, performance.now());
    return outcome;
  };
  const crowd = new Crowd({
    urls,
    saleId: sale.id,
    size: buyers,
    connections,
    signJwt,
    wishOf: (index) => sampleWish(sale, index),
    onOrder: (order, index) =>
      outcomes.push(pay(order, urls[index % urls.length] as string).catch((error: Error) => error.message)),
  });
  onStop(() => crowd.disperse());
  console.log(`Gathering ${buyers} buyers for ${units} units, in the unlisted sale ${sale.id}…`);
  await crowd.gather();
  const startsAt = new Date((await serverNowMs(admin)) + OPENS_IN_MS);
  const startedAtMs = Date.now() + OPENS_IN_MS;
  await request(admin, UPDATE, { id: sale.id, input: { startsAt } });
  await crowd.rush();
  const answeredAtMs = Date.now();
  const failures = (await Promise.all(outcomes)).filter((outcome) => outcome !== 'APPLIED');
  if (crowd.hasDispersed) return { problems: [] };
  report(crowd, payments, startedAtMs, answeredAtMs);

  const { audit, sale: after } = await request<{
    audit: { problems: string[] };
    sale: { items: { remaining: number }[] };
  }>(admin, 'query ($id: ID!) { audit(saleId: $id) { problems } sale(id: $id) { items { remaining } } }', {
    id: sale.id,
  });
  const [told, taken] = [crowd.orders.length, units - (after.items[0]?.remaining ?? 0)];
  const problems = [...audit.problems];
  if (failures.length > 0) problems.push(`${failures.length} payments failed. The first got: ${failures[0]}`);
  if (told !== taken || told !== Math.min(buyers, units))
    problems.push(`${told} buyers were told of an order, and ${taken} of ${units} units were taken.`);
  if ([...crowd.endings.keys()].some((ending) => !/^(ORDER|ALL_HELD|SOLD_OUT)$/.test(ending)))
    problems.push('Some buyers got an error or an unexpected refusal.');
  return { problems };
}

const explain = ({ code, message }: RequestError): SetupError =>
  new SetupError(
    /^(UNAUTHENTICATED|FORBIDDEN)$/.test(code)
      ? "FLASHGATE_ADMIN_TOKEN is not the deployment's admin token."
      : message,
  );

/** Runs a temporary sale against a real deployment. */
export async function rehearse(urls: string[], options: RehearsalOptions): Promise<never> {
  const adminToken = process.env.FLASHGATE_ADMIN_TOKEN;
  if (!adminToken)
    throw new SetupError("FLASHGATE_ADMIN_TOKEN is not set. A rehearsal needs the deployment's own.");
  const badUrl = urls.find((url) => !/^https?:\/\/.+\/graphql$/.test(url));
  if (badUrl)
    throw new SetupError(`${badUrl} must be a GraphQL endpoint, such as http://10.0.0.1:4000/graphql.`);

  const problems = await runBounded(options.timeout, (onStop) =>
    runRehearsal(urls, adminToken, options, onStop),
  ).then(
    (result) => result.problems,
    (error: unknown) => Promise.reject(error instanceof RequestError ? explain(error) : error),
  );
  console.log(
    problems.length > 0 ? `FAILED\n${problems.join('\n')}` : 'The stock is exact, and the audit is clean.',
  );
  process.exit(problems.length > 0 ? 1 : 0);
}
