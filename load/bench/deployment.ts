import { createSecureContext } from 'node:tls';
import { startNginx } from '../support/nginx.js';
import type { Route } from '../support/raw-connection.js';
import { orderIdIn, RawPool, rawPost } from '../support/raw-http.js';
import { bodyOf, type Harness } from './harness.js';

const CONFIRM = 'mutation ($input: PaymentInput!) { confirmPayment(input: $input) { outcome } }';
/** No buyer has it, and it is not the trusted proxy's. */
const BACKEND_ADDRESS = '127.0.0.2';

/** The shipped nginx in front of the nodes, and the shop's backend, which also calls through it. */
export interface Deployment {
  routeFrom(localAddress: string): Route;
  /** Confirms the payment of the order in a purchase's reply. */
  pay(reply: string): Promise<unknown>;
}

export async function deploy(harness: Harness): Promise<Deployment> {
  const { urls, env, onStop } = harness.stage;
  const nginx = await startNginx(urls, onStop);
  // No handshake is timed. TLS 1.2 resumes a session in a quarter of the time, and then uses the same cipher as 1.3.
  const secureContext = createSecureContext({ ca: nginx.ca, maxVersion: 'TLSv1.2' });
  const routeFrom = (localAddress: string): Route => ({ url: nginx.url, localAddress, secureContext });
  const backend = await RawPool.open(routeFrom(BACKEND_ADDRESS), harness.sizes.connections);
  onStop(() => backend.close());
  const call = async (body: string): Promise<string> =>
    (await backend.post(rawPost(body, env.FLASHGATE_ADMIN_TOKEN))).text;
  // nginx keeps a connection open only if it has been used.
  await Promise.all(
    Array.from({ length: harness.sizes.connections }, () => call(bodyOf('{ __typename }', {}))),
  );

  const pay = (reply: string): Promise<unknown> => {
    const [orderId, amount] = [orderIdIn(reply), Number(/"total":(\d+)/.exec(reply)?.[1])];
    const body = bodyOf(CONFIRM, {
      input: { orderId, reference: `paid-${orderId}`, amount, currency: 'USD' },
    });
    return harness.untilAnswered(
      () => call(body),
      (text) => text.includes('"APPLIED"'),
    );
  };
  return { routeFrom, pay };
}
