import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { allowanceOf, type SaleClient, type SaleState } from '../../src/client/index.js';
import { Button } from './button.js';
import { ChallengePanel } from './challenge-panel.js';
import { useFocus } from './hooks.js';
import { ItemPicker, QuantityPicker } from './item-picker.js';
import { useLanguage } from './language.js';
import { offerFor, type Situation } from './offer.js';
import { ProgressNote } from './progress-note.js';
import { signIn } from './session.js';
import type { Purchase } from './use-purchase.js';

interface Props {
  client: SaleClient;
  state: SaleState;
  situation: Situation;
  purchase: Purchase;
  /** Whether the buyer asked for this panel, and so the keyboard should come here. */
  wasAskedFor: boolean;
  onChoose(itemId: string): void;
}

export function BuyPanel({ client, state, situation, purchase, wasAskedFor, onChoose }: Props): VNode {
  const { words, money } = useLanguage();
  const { sale, item } = situation;
  const { progress } = state;
  const [wanted, setWanted] = useState(1);
  const [mustChoose, setMustChoose] = useState(false);
  const picker = useRef<HTMLFieldSetElement>(null);
  const hasPressed = useRef(wasAskedFor);
  // The challenge takes the button's place, so the keyboard is brought back when it goes.
  const button = useFocus<HTMLButtonElement>(hasPressed.current && !purchase.question);

  const most = Math.max(Math.min(allowanceOf(state), item?.remaining ?? Number.POSITIVE_INFINITY), 1);
  const quantity = Math.min(wanted, most);
  const paysAtOnce = sale.checkout === 'PAY_FROM_WALLET';
  const charge = paysAtOnce && item ? money(item.price * quantity, sale.currency) : undefined;
  const offer = offerFor({ ...situation, charge }, words);
  const isLocked = Boolean(progress);
  // While an order may exist, there is nothing to call off.
  const canStop =
    progress?.step === 'ANSWERING' || (progress?.step === 'WAITING' && progress.cause !== 'OUTCOME_UNKNOWN');

  function buy(): void {
    setMustChoose(!item);
    hasPressed.current ||= Boolean(item);
    if (item) purchase.buy([{ itemId: item.id, quantity }]);
    else picker.current?.querySelector('input')?.focus();
  }
  const actions = { BUY: buy, SIGN_IN: () => signIn(sale.id), RELOAD: () => location.reload() };

  return (
    <div class="stack">
      {sale.items.length > 1 && (
        <ItemPicker sale={sale} chosen={item} isLocked={isLocked} groupRef={picker} onChoose={onChoose} />
      )}
      {mustChoose && !item && (
        <p class="setback" role="alert">
          {words.chooseFirst}
        </p>
      )}
      {sale.limitPerBuyer > 1 && (
        <QuantityPicker most={most} value={quantity} isLocked={isLocked} onChange={setWanted} />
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
    </div>
  );
}
