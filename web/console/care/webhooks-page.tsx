import type { JSX } from 'preact';
import { ask } from '../api.js';
import { counted, time, words } from '../format.js';
import { LIST_FAILED_WEBHOOKS, LIST_WEBHOOK_ENDPOINTS, REPLAY_WEBHOOKS } from '../generated.js';
import { ActionButton } from '../parts/action-button.js';
import { OrderLink } from '../parts/links.js';
import { Card, Loaded, Page } from '../parts/page.js';
import { PagedTable, Table } from '../parts/table.js';
import { usePages, useQuery } from '../use-query.js';

const replay = async (endpointId: string, ids?: string[]): Promise<string> =>
  `Sending ${counted(await ask(REPLAY_WEBHOOKS, { endpointId, ids }), 'webhook')} again.`;

export function WebhooksPage(): JSX.Element {
  const endpoints = useQuery(LIST_WEBHOOK_ENDPOINTS, {});
  const failed = usePages(LIST_FAILED_WEBHOOKS, {}, 5000);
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
