import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useState } from 'preact/hooks';
import {
  allowanceOf,
  RequestError,
  type Sale,
  type SaleClient,
  type SaleItem,
  type SaleState,
  stands,
} from '../../src/client/index.js';
import { Button } from './button.js';
import { BuyPanel } from './buy-panel.js';
import { phaseOf, SaleBanner } from './countdown.js';
import { useSaleState, useTitle } from './hooks.js';
import { StockNote } from './item-picker.js';
import { useLanguage } from './language.js';
import { placeOf, type Situation } from './offer.js';
import { OrderCard } from './order-card.js';
import { ProductPicture } from './product-picture.js';
import { setbackText } from './progress-note.js';
import { forgetSession, signIn } from './session.js';
import { settings } from './settings.js';
import { Message } from './shell.js';
import { keep, recall } from './tab-storage.js';
import { usePurchase } from './use-purchase.js';

interface Props {
  client: SaleClient;
  saleId: string;
  hasSession: boolean;
}

function standingOf({ error }: SaleState, hasSession: boolean): Situation['standing'] {
  if (!error) return hasSession ? 'SIGNED_IN' : 'SIGNED_OUT';
  return error instanceof RequestError && error.code === 'UNAUTHENTICATED' ? 'LAPSED' : 'BROKEN';
}

export function SalePage({ client, saleId, hasSession }: Props): VNode {
  const { words } = useLanguage();
  const state = useSaleState(client);
  const standing = standingOf(state, hasSession);
  useEffect(() => {
    if (standing === 'LAPSED') forgetSession();
  }, [standing]);

  if (state.sale) return <Offering client={client} state={state} sale={state.sale} standing={standing} />;
  if (standing === 'BROKEN') return <Message title={words.noSuchSale} text={words.checkTheLink} />;
  if (state.connection !== 'OFFLINE') return <Message title={words.loading} />;
  return (
    <Message title={words.loading} text={words.offline}>
      {/* A closed entrance lets in a buyer who has a turn or an order, but only once they have signed in. */}
      {standing !== 'SIGNED_IN' && settings.signInUrl && (
        <Button look="primary" onPress={() => signIn(saleId)}>
          {words.signInToBuy}
        </Button>
      )}
    </Message>
  );
}

interface OfferingProps {
  client: SaleClient;
  state: SaleState;
  sale: Sale;
  standing: Situation['standing'];
}

function Offering({ client, state, sale, standing }: OfferingProps): VNode {
  const { words, money } = useLanguage();
  const purchase = usePurchase(client);
  // Stored, so that the choice survives the redirect to the sign-in page.
  const [chosenId, setChosenId] = useState(() => recall('item'));
  /** The newest order when the buyer asked to buy another. */
  const [wantsMoreAfter, setWantsMoreAfter] = useState<string>();
  const place = placeOf({ access: state.access, standing });
  const isTurn = place?.state === 'GRANTED';
  const awaitedId = place?.lines?.[0]?.itemId;
  // A buyer who waits in line is likely to be in another tab.
  useTitle(isTurn ? `${words.yourTurn} ${sale.title}` : sale.title);
  useLayoutEffect(() => {
    if (awaitedId) setChosenId(awaitedId);
  }, [awaitedId, isTurn]);

  const item = sale.items.length === 1 ? sale.items[0] : sale.items.find(({ id }) => id === chosenId);
  const { product } = item ?? (sale.items[0] as SaleItem);
  const prices = (item ? [item] : sale.items).map(({ price }) => price);
  const priceRange = new Set([Math.min(...prices), Math.max(...prices)]);
  const phase = phaseOf(sale, state.access);
  const situation = {
    sale,
    phase,
    access: state.access,
    item,
    standing,
    canSignIn: Boolean(settings.signInUrl),
  };

  const orders = standing === 'SIGNED_IN' ? state.orders : [];
  const isOrderOnItsWay =
    standing === 'SIGNED_IN' && purchase.placedId && !orders.some(({ id }) => id === purchase.placedId);
  const wantsMore = orders.length > 0 && wantsMoreAfter === orders[0]?.id;
  const showsPanel = !isOrderOnItsWay && (wantsMore || !orders.some(stands) || (place && !purchase.placedId));

  // The buyer's other tab has ordered, so the challenge here is no longer needed.
  useEffect(() => {
    if (!showsPanel && state.progress?.step === 'ANSWERING') purchase.stop();
  }, [showsPanel, state.progress]);

  useEffect(() => {
    const wasForStock = purchase.setback === 'ALL_HELD' || purchase.setback === 'SOLD_OUT';
    if (wasForStock && item?.availability === 'AVAILABLE') purchase.dismiss();
  }, [item?.availability]);

  function choose(itemId: string): void {
    keep('item', itemId);
    setChosenId(itemId);
    purchase.dismiss();
  }

  return (
    <article class="sale">
      <div role="status" class="toast">
        {state.connection === 'OFFLINE' && words.offline}
      </div>
      <ProductPicture product={product} />
      <div class="details stack">
        <div>
          <p class="eyebrow">{sale.title}</p>
          <h1>{product.name}</h1>
          <p class="price">
            <strong>{[...priceRange].map((price) => money(price, sale.currency)).join(' – ')}</strong>{' '}
            {item && sale.items.length === 1 && !isTurn && <StockNote item={item} />}
          </p>
        </div>
        <SaleBanner clock={client.clock} sale={sale} phase={phase} />
        {showsPanel && (
          <BuyPanel
            client={client}
            state={state}
            situation={situation}
            purchase={purchase}
            wasAskedFor={wantsMore}
            onChoose={choose}
          />
        )}
        {purchase.setback && (
          <p class="setback" role="alert">
            {setbackText(words, purchase.setback)}
          </p>
        )}
        {isOrderOnItsWay && (
          <p class="card" role="status">
            <span class="spinner">{words.placed}</span>
          </p>
        )}
        {orders.map((order) => (
          <OrderCard
            key={order.id}
            client={client}
            sale={sale}
            order={order}
            balance={state.balance}
            isNew={order.id === purchase.placedId}
          />
        ))}
        {!showsPanel && !isOrderOnItsWay && phase === 'OPEN' && allowanceOf(state) > 0 && (
          <Button look="secondary" onPress={() => setWantsMoreAfter(orders[0]?.id)}>
            {words.buyAnother}
          </Button>
        )}
        <ul class="terms">
          <li>{words.limit(sale.limitPerBuyer)}</li>
          {sale.checkout === 'PAY_FROM_WALLET' && <li>{words.paidFromWallet}</li>}
          {sale.checkout === 'PAY_FROM_WALLET' && state.balance !== undefined && (
            <li>{words.balance(money(state.balance, sale.currency))}</li>
          )}
        </ul>
        {product.description && <p class="description">{product.description}</p>}
      </div>
    </article>
  );
}
