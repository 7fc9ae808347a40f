import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import {
  allowanceOf,
  type Line,
  type Sale,
  type SaleClient,
  type SaleState,
} from '../../src/client/index.js';
import { areSameLines } from '../../src/client/line.js';
import { Button } from './button.js';
import { ChallengePanel } from './challenge-panel.js';
import { ConfirmedLink } from './confirmed-link.js';
import { useFocus } from './hooks.js';
import { ItemPicker, QuantityPicker } from './item-picker.js';
import { useLanguage } from './language.js';
import { LineStatus } from './line-status.js';
import { offerFor, placeOf, type Situation } from './offer.js';
import { ProgressNote } from './progress-note.js';
import { signIn } from './session.js';
import type { Purchase } from './use-purchase.js';

interface Props {
  client: SaleClient;
  state: SaleState;
  situation: Situation;
  purchase: Purchase;
  /** Whether the buyer opened this panel, in which case it takes the focus. */
  wasAskedFor: boolean;
  onChoose(itemId: string): void;
}

const totalOf = ({ items }: Sale, lines: Line[]): number =>
  lines.reduce(
    (sum, { itemId, quantity }) => sum + quantity * (items.find(({ id }) => id === itemId)?.price ?? 0),
    0,
  );

export function BuyPanel({ client, state, situation, purchase, wasAskedFor, onChoose }: Props): VNode {
  const { words, money } = useLanguage();
  const { sale, item } = situation;
  const { progress } = state;
  const place = placeOf(situation);
  const isTurn = place?.state === 'GRANTED';
  const [wanted, setWanted] = useState<number>();
  const [mustChoose, setMustChoose] = useState(false);
  const picker = useRef<HTMLFieldSetElement>(null);
  const hasPressed = useRef(wasAskedFor);
  // The challenge replaces the button, so return the focus to the button when the challenge closes.
  const button = useFocus<HTMLButtonElement>(hasPressed.current && !purchase.question);

  // In a fair line, units that are held now may be free by the buyer's turn.
  const inStock = sale.admission === 'FAIR_LINE' ? item?.stock : item?.remaining;
  const most = Math.max(Math.min(allowanceOf(state), inStock ?? Number.POSITIVE_INFINITY), 1);
  const awaited = place?.lines ?? [];
  const quantity = Math.min((isTurn ? undefined : wanted) ?? awaited[0]?.quantity ?? 1, most);
  const lines = isTurn ? awaited : item ? [{ itemId: item.id, quantity }] : [];
  const charge =
    sale.checkout === 'PAY_FROM_WALLET' && item ? money(totalOf(sale, lines), sale.currency) : undefined;
  const offer = offerFor(
    { ...situation, charge, isSwitching: place && !areSameLines(awaited, lines) },
    words,
  );
  const isLocked = Boolean(progress);
  // The buyer cannot cancel while an order may already exist.
  const canStop =
    progress?.step === 'ANSWERING' || (progress?.step === 'WAITING' && progress.cause !== 'OUTCOME_UNKNOWN');

  const withChoice = (act: (lines: Line[]) => void) => (): void => {
    setMustChoose(!item);
    hasPressed.current ||= Boolean(item);
    if (item) act(lines);
    else picker.current?.querySelector('input')?.focus();
  };
  const actions = {
    BUY: withChoice(purchase.buy),
    JOIN: withChoice(purchase.joinLine),
    SIGN_IN: () => signIn(sale.id),
    RELOAD: () => location.reload(),
  };

  return (
    <div class="stack">
      {sale.items.length > 1 && (
        <ItemPicker
          sale={sale}
          chosen={item}
          isLocked={isLocked || isTurn}
          isSetAside={isTurn}
          groupRef={picker}
          onChoose={onChoose}
        />
      )}
      {mustChoose && !item && (
        <p class="setback" role="alert">
          {words.chooseFirst}
        </p>
      )}
      {sale.limitPerBuyer > 1 && (
        <QuantityPicker most={most} value={quantity} isLocked={isLocked || isTurn} onChange={setWanted} />
      )}
      {purchase.question ? (
        <ChallengePanel
          clock={client.clock}
          question={purchase.question}
          progress={progress}
          allowProofOfWork={sale.allowProofOfWork}
          onCancel={canStop ? purchase.stop : undefined}
        />
      ) : (
        <div class="action">
          <Button
            look="primary"
            buttonRef={button}
            onPress={!isLocked && offer.action && actions[offer.action]}
          >
            {isLocked ? words.working : offer.label}
          </Button>
          <p class="note" role="status">
            {progress
              ? progress.step === 'WAITING' && <ProgressNote clock={client.clock} progress={progress} />
              : offer.note}
          </p>
          {canStop && (
            <Button look="link" onPress={purchase.stop}>
              {words.stop}
            </Button>
          )}
        </div>
      )}
      {place && <LineStatus clock={client.clock} sale={sale} access={place} />}
      {place && (
        <ConfirmedLink
          label={words.leaveLine}
          question={words.reallyLeave}
          yes={words.yesLeave}
          no={words.stayInLine}
          onConfirm={!isLocked && purchase.leaveLine}
        >
          {words.ticket} {place.ticket}
        </ConfirmedLink>
      )}
    </div>
  );
}
