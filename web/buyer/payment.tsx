import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { OrderDetails, Sale, SaleClient } from '../../src/client/index.js';
import { Button } from './button.js';
import { Countdown } from './countdown.js';
import { useFocus } from './hooks.js';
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

/** The ways out of a held order: the wallet, the shop's checkout, or giving it up. */
export function Payment({ client, sale, order, balance }: PaymentProps): VNode {
  const { words, money } = useLanguage();
  const { isBusy, setback, make } = useOrderChange();
  const [isCancelling, setCancelling] = useState<boolean>();
  const keepButton = useFocus<HTMLButtonElement>(isCancelling === true);
  const cancelButton = useFocus<HTMLButtonElement>(isCancelling === false);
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
      {isCancelling ? (
        <fieldset class="confirm">
          <legend>{words.reallyCancel}</legend>
          <Button look="secondary" buttonRef={keepButton} onPress={() => setCancelling(false)}>
            {words.keepOrder}
          </Button>
          <Button look="secondary" onPress={!isBusy && (() => make(() => client.cancel(order.id)))}>
            {words.yesCancel}
          </Button>
        </fieldset>
      ) : (
        <div class="row">
          <small>
            {offersWallet && balance !== undefined && words.balance(money(balance, order.currency))}
          </small>
          <Button look="link" buttonRef={cancelButton} onPress={() => setCancelling(true)}>
            {words.cancelOrder}
          </Button>
        </div>
      )}
    </div>
  );
}
