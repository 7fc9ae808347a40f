import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import { stands } from '../../src/client/index.js';
import { Delivery } from './delivery.js';
import { useFocus } from './hooks.js';
import { useLanguage } from './language.js';
import { Payment, type PaymentProps } from './payment.js';

export function OrderCard({ isNew, ...props }: PaymentProps & { isNew: boolean }): VNode {
  const { client, sale, order } = props;
  const { words, money } = useLanguage();
  const firstStatus = useRef(order.status);
  // A change of status removes the buttons, so move the focus to the new status.
  const heading = useFocus<HTMLHeadingElement>(
    (isNew || order.status !== firstStatus.current) && order.status,
  );
  return (
    <section class={`card order stack ${order.status.toLowerCase()}`} aria-labelledby={order.id}>
      <div>
        <h2 id={order.id} tabIndex={-1} ref={heading}>
          {order.fulfilledAt && order.status === 'PAID' ? words.sent : words.statuses[order.status]}
        </h2>
        <small class="order-number">
          {words.orderNumber} {order.id}
        </small>
      </div>
      <dl class="lines">
        {order.lines.map(({ itemId, sku, quantity, netQuantity }) => {
          const item = sale.items.find(({ id }) => id === itemId);
          const isPartlyRefunded = stands(order) && netQuantity < quantity;
          return (
            <div key={itemId}>
              <dt>{item ? [item.product.name, item.label].filter(Boolean).join(' · ') : sku}</dt>
              <dd>
                × {isPartlyRefunded ? netQuantity : quantity}
                {isPartlyRefunded && ` ${words.refundedUnits(quantity - netQuantity)}`}
              </dd>
            </div>
          );
        })}
        <div class="total">
          <dt>{words.total}</dt>
          <dd>{money(order.total, order.currency)}</dd>
        </div>
      </dl>
      {order.status === 'HELD' && <Payment {...props} />}
      {stands(order) && <Delivery client={client} order={order} />}
    </section>
  );
}
