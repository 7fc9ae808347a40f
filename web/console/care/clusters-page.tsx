import type { JSX } from 'preact';
import { ask } from '../api.js';
import { counted, words } from '../format.js';
import { ActionButton } from '../parts/action-button.js';
import { BuyerLink } from '../parts/links.js';
import { Loaded, Page } from '../parts/page.js';
import { Table } from '../parts/table.js';
import { linkTo } from '../route.js';
import { useQuery } from '../use-query.js';
import { BlockBuyers, BlockNetwork } from './block-buttons.js';

const CLUSTERS =
  'query ($id: ID!) { flaggedClusters(saleId: $id) { kind key score reasons accounts buyerIds } }';
const CANCEL =
  'mutation ($id: ID!, $kind: ClusterKind!, $key: String!) { cancelClusterOrders(saleId: $id, kind: $kind, key: $key) }';

interface Cluster {
  kind: 'ADDRESS' | 'NETWORK' | 'BUYER' | 'DELIVERY_ADDRESS';
  key: string;
  score: number;
  reasons: string[];
  accounts: number;
  buyerIds: string[];
}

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

function Remedies({
  id,
  cluster: { kind, key, accounts, buyerIds },
}: {
  id: string;
  cluster: Cluster;
}): JSX.Element {
  const cancel = async (): Promise<string> =>
    `Cancelled ${counted(await ask<number>(CANCEL, { id, kind, key }), 'unpaid order')}.`;
  return (
    <>
      <ActionButton
        label="Cancel unpaid"
        question={`Cancel the unpaid orders of ${counted(accounts, 'account')}?`}
        isGrave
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
  const clusters = useQuery<Cluster[]>(CLUSTERS, { id });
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
              actions={(cluster) => <Remedies id={id} cluster={cluster} />}
            />
          )}
        </Loaded>
      </div>
    </Page>
  );
}
