import type { JSX } from 'preact';
import { ask } from '../api.js';
import { counted, words } from '../format.js';
import { CANCEL_CLUSTER_ORDERS, type Cluster, LIST_CLUSTERS } from '../generated.js';
import { ActionButton } from '../parts/action-button.js';
import { BuyerLink } from '../parts/links.js';
import { Loaded, Page } from '../parts/page.js';
import { Table } from '../parts/table.js';
import { linkTo } from '../route.js';
import { useQuery } from '../use-query.js';
import { BlockBuyers, BlockNetwork } from './block-buttons.js';

const Accounts = ({ accounts, buyerIds }: Cluster): JSX.Element => (
  <details>
    <summary>{counted(accounts, 'account')}</summary>
    {accounts > buyerIds.length && <small>The first {buyerIds.length}:</small>}
    {buyerIds.map((id) => (
      <p key={id}>
        <BuyerLink id={id} />
      </p>
    ))}
  </details>
);

function ClusterActions({
  id,
  cluster: { kind, key, accounts, buyerIds },
}: {
  id: string;
  cluster: Cluster;
}): JSX.Element {
  const cancel = async (): Promise<string> =>
    `Cancelled ${counted(await ask(CANCEL_CLUSTER_ORDERS, { id, kind, key }), 'unpaid order')}.`;
  return (
    <>
      <ActionButton
        label="Cancel unpaid"
        question={`Cancel the unpaid orders of ${counted(accounts, 'account')}?`}
        isDestructive
        act={cancel}
      >
        <p>Their units go back on sale. Paid orders stand.</p>
      </ActionButton>
      <BlockBuyers
        label={accounts > buyerIds.length ? `Block the first ${buyerIds.length}` : 'Block accounts'}
        ids={buyerIds}
      />
      {(kind === 'ADDRESS' || kind === 'NETWORK') && <BlockNetwork network={key} />}
    </>
  );
}

export function ClustersPage({ id }: { id: string }): JSX.Element {
  const clusters = useQuery(LIST_CLUSTERS, { id });
  return (
    <Page
      title="Flagged clusters"
      about="Accounts that look like one hand, the most suspect first. These are leads: an office or a campus can look the same."
      actions={
        <>
          <a class="button" href={linkTo('sale', { id })}>
            Back to the sale
          </a>
          <button type="button" onClick={clusters.reload}>
            Refresh
          </button>
        </>
      }
    >
      <div class="card">
        <Loaded query={clusters}>
          {(rows) => (
            <Table
              rows={rows}
              keyOf={({ kind, key }) => kind + key}
              empty="Nothing is flagged in this sale."
              columns={{
                'In common': ({ kind, key }) =>
                  kind === 'DELIVERY_ADDRESS' ? words(kind) : `${words(kind)} ${key}`,
                Score: ({ score }) => score,
                Why: ({ reasons }) => reasons.map((reason) => <p key={reason}>{reason}</p>),
                Accounts: (cluster) => <Accounts {...cluster} />,
              }}
              actions={(cluster) => <ClusterActions id={id} cluster={cluster} />}
            />
          )}
        </Loaded>
      </div>
    </Page>
  );
}
