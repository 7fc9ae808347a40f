import type { JSX } from 'preact';
import { ask } from '../api.js';
import { money, time, words } from '../format.js';
import { ActionButton } from '../parts/action-button.js';
import { OrderLink } from '../parts/links.js';
import { Page } from '../parts/page.js';
import { PagedTable } from '../parts/table.js';
import { usePages } from '../use-query.js';
import { PAYMENT_FIELDS, type Payment } from './order.js';

const OWED = `query ($after: String) { payments(outcome: OWED_BACK, settled: false, after: $after, first: 25) {
  nextCursor nodes { ${PAYMENT_FIELDS} order { id } } } }`;

const owedFor = ({ amount, extraAmount, currency }: Payment): string => money(amount + extraAmount, currency);

async function settle({ id, reference }: Payment): Promise<string> {
  await ask('mutation ($id: ID!) { settlePayment(paymentId: $id) { id } }', { id });
  return `${reference} is marked as given back.`;
}

export function OwedBackPage(): JSX.Element {
  const payments = usePages<Payment & { order: { id: string } }>(OWED);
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
