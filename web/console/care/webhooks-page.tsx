import type { JSX } from 'preact';
import { ask } from '../api.js';
import { counted, time, words } from '../format.js';
import { ActionButton } from '../parts/action-button.js';
import { OrderLink } from '../parts/links.js';
import { Card, Loaded, Page } from '../parts/page.js';
import { PagedTable, Table } from '../parts/table.js';
import { usePages, useQuery } from '../use-query.js';

const FAILED = `query ($after: String) { failedWebhooks(after: $after, first: 25) {
  nextCursor nodes { id endpointId event orderId attempts failedAt lastError } } }`;
const REPLAY =
  'mutation ($endpointId: ID!, $ids: [ID!]) { replayWebhooks(endpointId: $endpointId, ids: $ids) }';

interface Endpoint {
  id: string;
  url: string;
  events: string[];
}

interface Failed {
  id: string;
  endpointId: string;
  event: string;
  orderId: string | null;
  attempts: number;
  failedAt: string;
  lastError: string | null;
}

const replay = async (endpointId: string, ids?: string[]): Promise<string> =>
  `Sending ${counted(await ask<number>(REPLAY, { endpointId, ids }), 'webhook')} again.`;

export function WebhooksPage(): JSX.Element {
  const endpoints = useQuery<Endpoint[]>('{ webhookEndpoints { id url events } }');
  const failed = usePages<Failed>(FAILED, {}, 5000);
  return (
    <Page title="Webhooks">
      <Card title="Failed after every retry">
        <PagedTable
          pages={failed}
          keyOf={({ id }) => id}
          empty="No webhook has failed."
          columns={{
            Event: ({ event }) => words(event),
            Order: ({ orderId }) => orderId && <OrderLink id={orderId} />,
            To: ({ endpointId }) => endpoints.data?.find(({ id }) => id === endpointId)?.url,
            'Given up': ({ failedAt, attempts }) =>
              `${time(failedAt)}, after ${counted(attempts, 'attempt')}`,
            'Last error': ({ lastError }) => lastError,
          }}
          actions={({ id, endpointId }) => (
            <ActionButton
              label="Send again"
              question="Send this webhook again?"
              act={() => replay(endpointId, [id])}
              refresh={failed.reload}
            />
          )}
        />
      </Card>
      <Card title="Endpoints">
        <Loaded query={endpoints}>
          {(rows) => (
            <Table
              rows={rows}
              keyOf={({ id }) => id}
              empty="There are none. Add one with the API's addWebhookEndpoint."
              columns={{
                URL: ({ url }) => url,
                Events: ({ events }) => events.map(words).join(', ') || 'All',
              }}
              actions={({ id, url }) => (
                <ActionButton
                  label="Send all failed again"
                  question={`Send all that failed to ${url} again?`}
                  act={() => replay(id)}
                  refresh={failed.reload}
                />
              )}
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
