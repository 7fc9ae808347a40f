import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { money, time, words } from '../format.js';
import { LIST_LEDGER } from '../generated.js';
import { Select } from '../parts/fields.js';
import { OrderLink } from '../parts/links.js';
import { Card } from '../parts/page.js';
import { PagedTable } from '../parts/table.js';
import { usePages } from '../use-query.js';

const Ledger = ({ buyerId, currency }: { buyerId: string; currency: string }): JSX.Element => (
  <PagedTable
    pages={usePages(LIST_LEDGER, { buyerId, currency })}
    keyOf={({ number }) => number}
    empty={`This buyer's ${currency} wallet has never been used.`}
    figures={['Amount', 'Balance']}
    columns={{
      What: ({ kind, orderId }) => (
        <>
          {words(kind)} {orderId && <OrderLink id={orderId} />}
        </>
      ),
      When: ({ createdAt }) => time(createdAt),
      Amount: ({ kind, amount }) =>
        `${kind === 'CREDIT' || kind === 'REFUND' ? '+' : '−'}${money(amount, currency)}`,
      Balance: ({ balanceAfter }) => money(balanceAfter, currency),
    }}
  />
);

/** A buyer has a wallet in every currency. The card shows the `likely` currency first. */
export function WalletCard({ buyerId, likely }: { buyerId: string; likely: string }): JSX.Element {
  const [chosen, choose] = useState<string>();
  const currency = chosen ?? likely;
  const options = Object.fromEntries(
    [likely, ...Intl.supportedValuesOf('currency')].map((code) => [code, code]),
  );
  return (
    <Card
      title="Wallet"
      actions={
        <Select
          label="Currency"
          options={options}
          value={currency}
          onChange={(event) => choose(event.currentTarget.value)}
        />
      }
    >
      <Ledger key={currency} buyerId={buyerId} currency={currency} />
    </Card>
  );
}
