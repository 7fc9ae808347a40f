import { createHmac, randomBytes } from 'node:crypto';
import type { Agent } from 'undici';
import type { AddressPolicy } from './address-policy.js';

const SECRET_PREFIX = 'whsec_';

export const newSecret = (): string => SECRET_PREFIX + randomBytes(32).toString('base64');

/** Connects only to addresses that the policy has just approved. */
export async function guardedAgent(policy: AddressPolicy): Promise<Agent> {
  // Loaded here, so that a deployment without webhooks does not pay for it in memory.
  const { Agent, buildConnector } = await import('undici');
  return new Agent({
    connect(options, callback) {
      policy.resolve(options.hostname).then(
        (addresses) =>
          buildConnector({
            autoSelectFamily: true,
            lookup: (_host, _options, done) => done(null, addresses),
          })(options, callback),
        (error: Error) => callback(error, null),
      );
    },
  });
}

export interface Webhook {
  url: string;
  secret: string;
  id: string;
  body: string;
  /** By Postgres's clock. A receiver refuses a webhook that seems old, or from the future. */
  sentAtMs: number;
}

/** Signs by the Standard Webhooks specification and posts. Anything but a 2xx fails, redirects included. */
export async function postWebhook(
  agent: Agent,
  { url, secret, id, body, sentAtMs }: Webhook,
  signal: AbortSignal,
): Promise<void> {
  const timestamp = String(Math.floor(sentAtMs / 1000));
  const key = Buffer.from(secret.slice(SECRET_PREFIX.length), 'base64');
  const signature = createHmac('sha256', key).update(`${id}.${timestamp}.${body}`).digest('base64');
  const headers = {
    'content-type': 'application/json',
    'user-agent': 'Flashgate',
    'webhook-id': id,
    'webhook-timestamp': timestamp,
    'webhook-signature': `v1,${signature}`,
  };
  const { origin, pathname, search } = new URL(url);
  const response = await agent.request({
    origin,
    path: pathname + search,
    method: 'POST',
    headers,
    body,
    signal,
  });
  await response.body.dump().catch(() => {});
  if (response.statusCode >= 300) throw new Error(`HTTP ${response.statusCode}`);
}
