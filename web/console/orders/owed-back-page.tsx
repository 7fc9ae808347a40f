import type { JSX } from 'preact';
import { ask } from '../api.js';
import { money, time, words } from '../format.js';
import { LIST_OWED_PAYMENTS, type OwedPayment, SETTLE_PAYMENT } from '../generated.js';
import { ActionButton } from '../parts/action-button.js';
import { OrderLink } from '../parts/links.js';
import { Page } from '../parts/page.js';
import { PagedTable } from '../parts/table.js';
import { usePages } from '../use-query.js';

const owedFor = ({ amount, extraAmount, currency }: OwedPayment): string =>
  money(amount + extraAmount, currency);

async function settle({ id, reference }: OwedPayment): Promise<string> {
  await ask(SETTLE_PAYMENT, { id });
  return `${reference} is marked as given back.`;
}

export function OwedBackPage(): JSX.Element {
  const payments = usePages(LIST_OWED_PAYMENTS, {});
  return (
    <Page
      title="Owed back"
      about="Payments that your provider took, but that could not pay for their order, and wallet refunds of erased buyers. Amounts include tax and shipping."
    >
      <div class="card">
        <PagedTable
          pages={payments}
          keyOf={({ id }) => id}
          empty="You owe nothing back."
          figures={['Owed']}
          columns={{
            Reference: ({ reference }) => reference,
            Order: ({ order }) => <OrderLink id={order.id} />,
            Received: ({ receivedAt }) => time(receivedAt),
            Why: ({ reason }) => words(reason ?? ''),
            Owed: owedFor,
          }}
          actions={(payment) => (
            <ActionButton
              label="Mark as given back"
              question={`Have you given ${owedFor(payment)} back?`}
              act={() => settle(payment)}
              refresh={payments.reload}
            >
              <p>
                This moves no money.{' '}
                {payment.reason === 'WALLET_ERASED'
                  ? 'First send the refund to the buyer yourself.'
                  : `First refund ${payment.reference} with your payment provider.`}
              </p>
            </ActionButton>
          )}
        />
      </div>
    </Page>
  );
}
