import type { JSX } from 'preact';
import { ask } from '../api.js';
import { money } from '../format.js';
import { CANCEL_ORDER, FULFILL_ORDER, type Order, REFUND_ORDER } from '../generated.js';
import { ActionButton } from '../parts/action-button.js';
import { Check, Input, type Values } from '../parts/fields.js';
import { linesText } from './order.js';

interface Props {
  order: Order;
  refresh(): void;
}

/** Says where a refund's money goes: one text for the confirmation dialog, and one for the result. */
function refundWords({ total, paidFromWallet, buyerId }: Order): [string, (amount: string) => string] {
  if (total === 0) return ['The order was free, so no money moves.', () => 'The units are refunded.'];
  if (!paidFromWallet) {
    return [
      'This only records the refund. Send the money back with your payment provider.',
      (amount) => `A refund of ${amount} is recorded.`,
    ];
  }
  if (buyerId.startsWith('erased-')) {
    return [
      'The buyer has been erased and has no wallet, so you must send the money yourself.',
      (amount) => `${amount} is listed under Owed back.`,
    ];
  }
  return ["The money goes back to the buyer's wallet.", (amount) => `${amount} is back in the wallet.`];
}

function Refund({ order, refresh }: Props): JSX.Element {
  const [explanation, report] = refundWords(order);
  async function refund(values: Values, key: string): Promise<string> {
    const lines = order.lines
      .map(({ itemId }) => ({ itemId, quantity: Number(values[itemId] ?? 0) }))
      .filter(({ quantity }) => quantity > 0);
    if (lines.length === 0) throw new Error('Enter at least one unit to refund.');
    const { refunds } = await ask(REFUND_ORDER, { id: order.id, lines, restock: 'restock' in values, key });
    return report(money(refunds.at(-1)?.amount ?? 0, order.currency));
  }
  return (
    <ActionButton label="Refund" question="Refund this order?" isDestructive act={refund} refresh={refresh}>
      <p>{explanation}</p>
      {order.lines.map((line) => (
        <Input
          key={line.itemId}
          label={`Units of ${line.sku}`}
          hint={`Up to ${line.netQuantity}, at ${money(line.unitPrice, order.currency)} each.`}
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
  const change = (mutation: typeof CANCEL_ORDER, done: string) => async (): Promise<string> => {
    await ask(mutation, { id: order.id });
    return done;
  };
  return (
    <>
      {(order.status === 'HELD' || order.status === 'EXPIRED') && (
        <ActionButton
          label="Cancel order"
          question="Cancel this order?"
          isDestructive
          act={change(CANCEL_ORDER, 'The order is cancelled.')}
          refresh={refresh}
        >
          <p>
            {order.status === 'HELD'
              ? 'Its units go back on sale.'
              : 'A late payment can then no longer revive it, and will be owed back.'}
          </p>
        </ActionButton>
      )}
      {order.status === 'PAID' && !order.fulfilledAt && (
        <ActionButton
          label="Mark as sent"
          question="Mark this order as sent?"
          act={change(FULFILL_ORDER, 'The order is marked as sent.')}
          refresh={refresh}
        >
          <p>To send: {linesText(order.lines)}.</p>
          <p>Its address can then no longer change.</p>
        </ActionButton>
      )}
      {order.status === 'PAID' && <Refund order={order} refresh={refresh} />}
    </>
  );
}
