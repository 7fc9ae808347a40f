import type { VNode } from 'preact';
import type { OrderDetails, Sale, SaleClient } from '../../src/client/index.js';
import { Button } from './button.js';
import { ConfirmedLink } from './confirmed-link.js';
import { Countdown } from './countdown.js';
import { useLanguage } from './language.js';
import { setbackText } from './progress-note.js';
import { settings, withQuery } from './settings.js';
import { useOrderChange } from './use-order-change.js';

export interface PaymentProps {
  client: SaleClient;
  sale: Sale;
  order: OrderDetails;
  balance?: number;
}

/** The choices for a held order: pay from the wallet, use the shop's checkout, or cancel. */
export function Payment({ client, sale, order, balance }: PaymentProps): VNode {
  const { words, money } = useLanguage();
  const { isBusy, setback, make } = useOrderChange();
  const { checkoutUrl } = settings;
  const offersWallet = !checkoutUrl || (balance ?? 0) >= order.total;

  return (
    <div class="stack">
      {sale.pausedAt ? (
        <p class="deadline">{words.clockStopped}</p>
      ) : (
        <div class="deadline">
          <Countdown clock={client.clock} label={words.timeToPay} until={order.payBy as string} />
        </div>
      )}
      {checkoutUrl && (
        <a class="primary" href={withQuery(checkoutUrl, { order: order.id })}>
          {words.goToCheckout}
        </a>
      )}
      {offersWallet && (
        <Button
          look={checkoutUrl ? 'secondary' : 'primary'}
          onPress={!isBusy && (() => make(() => client.pay(order.id)))}
        >
          {isBusy ? words.working : words.payFromWallet(money(order.total, order.currency))}
        </Button>
      )}
      {setback && (
        <p class="setback" role="alert">
          {setbackText(words, setback)}
        </p>
      )}
      <ConfirmedLink
        label={words.cancelOrder}
        question={words.reallyCancel}
        yes={words.yesCancel}
        no={words.keepOrder}
        onConfirm={!isBusy && (() => make(() => client.cancel(order.id)))}
      >
        {offersWallet && balance !== undefined && words.balance(money(balance, order.currency))}
      </ConfirmedLink>
    </div>
  );
}
