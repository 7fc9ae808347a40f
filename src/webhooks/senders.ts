import { setMaxListeners } from 'node:events';
import type { Agent } from 'undici';
import type { Config } from '../platform/config.js';
import type { Db } from '../platform/database.js';
import type { Stoppable } from '../platform/lifetime.js';
import { Loop } from '../platform/loop.js';
import type { WebhookEndpoint } from '../platform/prisma/client.js';
import type { AddressPolicy } from './address-policy.js';
import {
  type Attempted,
  type Delivery,
  forgetDelivered,
  leaseDeliveries,
  recordAttempts,
} from './deliveries.js';
import { payloadsOf } from './payload.js';
import { guardedAgent, postWebhook } from './post-webhook.js';

const POSTS_AT_ONCE = 32;
const IDLE_REST_MS = 250;
const ROLL_CALL_MS = 1000;
const LEASE_MARGIN_MS = 5000;

/** Sends to one endpoint. Each has its own loop and connections, so a dead one holds up only itself. */
class Sender {
  private readonly loop = new Loop('Sending webhooks', () => this.sendDue());
  private readonly agent: Agent;
  private readonly timeoutMs: number;
  private isStopping = false;

  constructor(
    private readonly db: Db,
    private readonly endpoint: WebhookEndpoint,
    policy: AddressPolicy,
    private readonly config: Config,
  ) {
    this.agent = guardedAgent(policy);
    this.timeoutMs = config.FLASHGATE_WEBHOOK_TIMEOUT_SECONDS * 1000;
    this.loop.wake();
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    await Promise.all([this.agent.destroy(), this.loop.stop()]);
  }

  private async sendDue(): Promise<number> {
    const due = await leaseDeliveries(
      this.db,
      this.endpoint.id,
      POSTS_AT_ONCE,
      this.timeoutMs + LEASE_MARGIN_MS,
    );
    if (due.length === 0) return IDLE_REST_MS;
    const bodies = await payloadsOf(
      this.db,
      due.map(({ event }) => event),
    );
    const signal = AbortSignal.timeout(this.timeoutMs);
    setMaxListeners(POSTS_AT_ONCE, signal);
    await recordAttempts(
      this.db,
      await Promise.all(
        due.map((delivery, index) => this.attempt(delivery, bodies[index] as string, signal)),
      ),
    );
    return 0;
  }

  private async attempt(delivery: Delivery, body: string, signal: AbortSignal): Promise<Attempted> {
    const { seq, eventId: id, attempts } = delivery;
    try {
      await postWebhook(this.agent, { ...this.endpoint, id, body }, signal);
      return { seq, state: 'DELIVERED' };
    } catch (failure) {
      if (this.isStopping) return { seq, state: 'PENDING' };
      const { message, code } = failure as NodeJS.ErrnoException;
      const error = signal.aborted ? `No reply in ${this.timeoutMs / 1000} s` : message || code;
      const waitSeconds = this.config.FLASHGATE_WEBHOOK_RETRY_SECONDS[attempts - 1];
      if (waitSeconds === undefined) return { seq, state: 'FAILED', error };
      return { seq, state: 'PENDING', error, retryInMs: waitSeconds * 1000 * (0.75 + Math.random() / 2) };
    }
  }
}

/** Keeps one sender running for each endpoint. Every node does, and they share the work. */
export function startSenders(db: Db, policy: AddressPolicy, config: Config): Stoppable {
  const senders = new Map<string, Sender>();
  const rollCall = new Loop('Listing webhook endpoints', async () => {
    const endpoints = await db.webhookEndpoint.findMany();
    for (const endpoint of endpoints) {
      if (!senders.has(endpoint.id)) senders.set(endpoint.id, new Sender(db, endpoint, policy, config));
    }
    for (const [id, sender] of senders) {
      if (!endpoints.some((endpoint) => endpoint.id === id) && senders.delete(id)) await sender.stop();
    }
    if (endpoints.length > 0) await forgetDelivered(db);
    return ROLL_CALL_MS;
  }).wake();
  return {
    async stop() {
      await rollCall.stop();
      await Promise.all([...senders.values()].map((sender) => sender.stop()));
    },
  };
}
