import type { JSX } from 'preact';
import { ask, REFUSAL } from '../api.js';
import { money } from '../format.js';
import { ActionButton } from '../parts/action-button.js';
import { Check, Input, type Values } from '../parts/fields.js';
import { type Order, refundedUnits } from './order.js';

const REFUND = `mutation ($id: ID!, $lines: [LineInput!], $restock: Boolean!, $key: String!) {
  refundOrder(orderId: $id, lines: $lines, restock: $restock, idempotencyKey: $key) {
    ... on Order { refunds { amount } } ${REFUSAL} } }`;

interface Props {
  order: Order;
  refresh(): void;
}

function Refund({ order, refresh }: Props): JSX.Element {
  async function refund(values: Values, key: string): Promise<string> {
    const lines = order.lines
      .map(({ itemId }) => ({ itemId, quantity: Number(values[itemId] ?? 0) }))
      .filter(({ quantity }) => quantity > 0);
    if (lines.length === 0) throw new Error('Enter at least one unit to refund.');
    const { refunds } = await ask<Order>(REFUND, { id: order.id, lines, restock: 'restock' in values, key });
    const amount = money(refunds.at(-1)?.amount ?? 0, order.currency);
    return order.paidFromWallet ? `${amount} is back in the wallet.` : `A refund of ${amount} is recorded.`;
  }
  return (
    <ActionButton label="Refund" question="Refund this order?" isGrave act={refund} refresh={refresh}>
      <p>
        {order.paidFromWallet
          ? "The money goes back to the buyer's wallet."
          : 'This only records the refund. Send the money back with your payment provider.'}
      </p>
      {order.lines.map((line) => (
        <Input
          key={line.itemId}
          label={`Units of ${line.sku}`}
          hint={`Up to ${line.quantity - refundedUnits(order, line)}, at ${money(line.unitPrice, order.currency)} each.`}
          name={line.itemId}
          type="number"
          min={0}
          max={line.quantity}
          placeholder="0"
        />
      ))}
      <Check label="Put the units back on sale" name="restock" />
    </ActionButton>
  );
}

export function OrderControls({ order, refresh }: Props): JSX.Element {
  const change = (mutation: string, done: string) => async (): Promise<string> => {
    await ask(`mutation ($id: ID!) { ${mutation}(orderId: $id) { ${REFUSAL} } }`, { id: order.id });
    return done;
  };
  return (
    <>
      {order.status === 'HELD' && (
        <ActionButton
          label="Cancel order"
          question="Cancel this order?"
          isGrave
          act={change('cancelOrder', 'The order is cancelled.')}
          refresh={refresh}
        >
          <p>Its units go back on sale.</p>
        </ActionButton>
      )}
      {order.status === 'PAID' && !order.fulfilledAt && (
        <ActionButton
          label="Mark as sent"
          question="Mark this order as sent?"
          act={change('fulfillOrder', 'The order is marked as sent.')}
          refresh={refresh}
        >
          <p>Its address can then no longer change.</p>
        </ActionButton>
      )}
      {order.status === 'PAID' && <Refund order={order} refresh={refresh} />}
    </>
  );
}
