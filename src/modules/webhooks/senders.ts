import type { Agent } from 'undici';
import type { Config } from '../../infra/config.js';
import { Loop } from '../../infra/jobs/loop.js';
import type { Stoppable } from '../../infra/lifetime.js';
import type { Stores } from '../../infra/stores.js';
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
/** Replies are collected for this long, so that one call to Postgres records them all. */
const GATHER_MS = 20;
const LIST_ENDPOINTS_MS = 1000;
const LEASE_MARGIN_MS = 5000;

interface Endpoint {
  id: string;
  url: string;
  secret: string;
}

type SenderStores = Pick<Stores, 'jobsDb' | 'clock'>;

/**
 * Sends to one endpoint. Each endpoint has its own loop and connections, so a dead one delays no other.
 * The loop does not wait for a post, so a post that hangs takes only one of the POSTS_AT_ONCE slots.
 */
class Sender {
  private readonly loop = new Loop('Sending webhooks', () => this.sendDue());
  private readonly timeoutMs: number;
  private readonly inFlight = new Set<Promise<void>>();
  private readonly unrecorded: Attempted[] = [];
  private gatherTimer?: NodeJS.Timeout;
  private isStopping = false;

  constructor(
    private readonly stores: SenderStores,
    private readonly endpoint: Endpoint,
    private readonly agent: Agent,
    private readonly config: Config,
  ) {
    this.timeoutMs = config.FLASHGATE_WEBHOOK_TIMEOUT_SECONDS * 1000;
    this.loop.wake();
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    await Promise.all([this.agent.destroy(), this.loop.stop()]);
    await Promise.all(this.inFlight);
    clearTimeout(this.gatherTimer);
    // If this fails, the leases expire and the events are sent again.
    await this.record().catch(() => {});
  }

  private async sendDue(): Promise<number> {
    const db = this.stores.jobsDb;
    clearTimeout(this.gatherTimer);
    this.gatherTimer = undefined;
    await this.record();
    const freeSlots = POSTS_AT_ONCE - this.inFlight.size;
    if (freeSlots === 0) return IDLE_REST_MS;
    const due = await leaseDeliveries(db, this.endpoint.id, freeSlots, this.timeoutMs + LEASE_MARGIN_MS);
    const bodies = await payloadsOf(db, due);
    for (const [index, delivery] of due.entries()) this.send(delivery, bodies[index] as string);
    return IDLE_REST_MS;
  }

  private async record(): Promise<void> {
    if (this.unrecorded.length > 0) await recordAttempts(this.stores.jobsDb, this.unrecorded.splice(0));
  }

  private send(delivery: Delivery, body: string): void {
    const post = this.attempt(delivery, body).then((attempted) => {
      this.inFlight.delete(post);
      this.unrecorded.push(attempted);
      if (this.inFlight.size === 0) this.loop.wake();
      else this.gatherTimer ??= setTimeout(() => this.loop.wake(), GATHER_MS);
    });
    this.inFlight.add(post);
  }

  private async attempt(delivery: Delivery, body: string): Promise<Attempted> {
    const { seq, eventId: id, attempts } = delivery;
    const signal = AbortSignal.timeout(this.timeoutMs);
    try {
      const sentAtMs = this.stores.clock.nowMs();
      await postWebhook(this.agent, { ...this.endpoint, id, body, sentAtMs }, signal);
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

/** Keeps one sender running for each endpoint. Every node does this, and the nodes share the work. */
export function startSenders(stores: SenderStores, policy: AddressPolicy, config: Config): Stoppable {
  const db = stores.jobsDb;
  const senders = new Map<string, Sender>();
  const endpointLoop = new Loop('Listing webhook endpoints', async () => {
    const endpoints = await db.$queryRaw<Endpoint[]>`SELECT id, url, secret FROM webhook_endpoints`;
    for (const endpoint of endpoints) {
      if (!senders.has(endpoint.id))
        senders.set(endpoint.id, new Sender(stores, endpoint, await guardedAgent(policy), config));
    }
    for (const [id, sender] of senders) {
      if (!endpoints.some((endpoint) => endpoint.id === id) && senders.delete(id)) await sender.stop();
    }
    if (endpoints.length > 0) await forgetDelivered(db);
    return LIST_ENDPOINTS_MS;
  }).wake();
  return {
    async stop() {
      await endpointLoop.stop();
      await Promise.all([...senders.values()].map((sender) => sender.stop()));
    },
  };
}
