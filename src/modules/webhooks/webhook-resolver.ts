import { Arg, ID, Int, Mutation, Query, Resolver } from 'type-graphql';
import { z } from 'zod';
import { badInput, notFound } from '../../api/errors.js';
import { checked, isId, listOf, text } from '../../api/input.js';
import { After, First, MAX_PAGE, type Page, PageRequest } from '../../api/paging.js';
import type { Db } from '../../infra/postgres/database.js';
import { type AddressPolicy, ForbiddenAddress } from './address-policy.js';
import { newSecret } from './post-webhook.js';
import { type FailedWebhook, FailedWebhookPage, WebhookEndpoint, WebhookEvent } from './webhook-types.js';

const MAX_ENDPOINTS = 20;

const urlRule = text(2000)
  .refine((url) => /^https?:\/\//i.test(url) && URL.canParse(url), 'must be an http or https URL')
  .transform((url) => new URL(url))
  .refine(
    (url) => !url.username && !url.password,
    'must not hold a user or password; verify the signature instead',
  );

const idsRule = listOf(
  z.string().regex(/^\d{1,18}$/, 'is not the id of a failed webhook'),
  1,
  MAX_PAGE,
).nullish();

const EndpointId = (): ReturnType<typeof Arg> =>
  Arg('endpointId', () => ID, { description: "The endpoint's id." });

@Resolver()
export class WebhookResolver {
  constructor(
    private readonly db: Db,
    private readonly policy: AddressPolicy,
  ) {}

  @Query(() => [WebhookEndpoint], { description: 'Admin. Every endpoint.' })
  webhookEndpoints(): Promise<WebhookEndpoint[]> {
    return this.db.webhookEndpoint.findMany({ orderBy: { url: 'asc' } });
  }

  @Mutation(() => WebhookEndpoint, {
    description:
      'Admin. Sends events to a URL from now on. For a URL that is already there, it changes only the events.',
  })
  async addWebhookEndpoint(
    @Arg('url', () => String, {
      description: 'On a public address, unless the configuration allows its network.',
    })
    given: string,
    @Arg('events', () => [WebhookEvent], {
      defaultValue: [],
      description: 'What to send. Empty for everything.',
    })
    events: string[],
  ): Promise<WebhookEndpoint> {
    const { href: url, hostname } = checked('url', urlRule, given);
    await this.policy.resolve(hostname).catch((error: Error) => {
      const isForbidden = error instanceof ForbiddenAddress;
      throw badInput('url', isForbidden ? `is refused: ${error.message}` : 'has a host that cannot be found');
    });
    if ((await this.db.webhookEndpoint.count({ where: { url: { not: url } } })) >= MAX_ENDPOINTS) {
      throw badInput('url', `would be one more than the ${MAX_ENDPOINTS} endpoints allowed`);
    }
    const update = { events: [...new Set(events)] };
    return this.db.webhookEndpoint.upsert({
      where: { url },
      create: { ...update, url, secret: newSecret() },
      update,
    });
  }

  @Mutation(() => Boolean, {
    description: 'Admin. Removes an endpoint and its unsent webhooks. False if there was no such endpoint.',
  })
  async removeWebhookEndpoint(@EndpointId() id: string): Promise<boolean> {
    return isId(id) && (await this.db.webhookEndpoint.deleteMany({ where: { id } })).count > 0;
  }

  @Query(() => FailedWebhookPage, {
    description: 'Admin. Webhooks whose last retry failed. They stay until they are replayed.',
  })
  async failedWebhooks(
    @First(100, MAX_PAGE) first: number,
    @After() after?: string,
  ): Promise<Page<FailedWebhook>> {
    const request = new PageRequest(first, after, MAX_PAGE);
    const rows = await this.db.webhookDelivery.findMany(request.query({ state: 'FAILED' as const }));
    return request.page(rows, (row) => {
      const { event, orderId } = row.event as { event: string; orderId?: string };
      return { ...row, id: String(row.seq), event, orderId, failedAt: row.dueAt };
    });
  }

  @Mutation(() => Int, {
    description: "Admin. Sends an endpoint's failed webhooks again, with fresh retries. Returns how many.",
  })
  async replayWebhooks(
    @EndpointId() endpointId: string,
    @Arg('ids', () => [ID], { nullable: true, description: 'From failedWebhooks. Leave out for all.' }) ids?:
      | string[]
      | null,
  ): Promise<number> {
    const seqs = checked('ids', idsRule, ids)?.map(BigInt);
    if (!isId(endpointId) || !(await this.db.webhookEndpoint.count({ where: { id: endpointId } })))
      throw notFound('endpointId', 'endpoint');
    const where = { endpointId, state: 'FAILED' as const, seq: { in: seqs } };
    return (await this.db.webhookDelivery.updateMany({ where, data: { state: 'PENDING', attempts: 0 } }))
      .count;
  }
}
