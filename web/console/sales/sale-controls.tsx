import type { JSX } from 'preact';
import { ask } from '../api.js';
import { time } from '../format.js';
import { ActionButton } from '../parts/action-button.js';
import { linkTo } from '../route.js';
import { type Sale, UPDATE_SALE } from './sale.js';

export function SaleControls({ sale, refresh }: { sale: Sale; refresh(): void }): JSX.Element {
  const { id, phase } = sale;
  const steer = (mutation: string, done: string) => async (): Promise<string> => {
    await ask(`mutation ($id: ID!) { ${mutation}(saleId: $id) { id } }`, { id });
    return done;
  };
  async function publish(): Promise<string> {
    await ask(UPDATE_SALE, { id, input: { published: true } });
    return 'The sale is published.';
  }
  return (
    <>
      {phase === 'DRAFT' && (
        <ActionButton label="Publish" question="Publish this sale?" act={publish} refresh={refresh}>
          <p>Everyone can then see it. It opens at {time(sale.startsAt)}, or at once if that has passed.</p>
        </ActionButton>
      )}
      {(phase === 'SCHEDULED' || phase === 'OPEN') && (
        <ActionButton
          label="Pause"
          question="Pause this sale?"
          act={steer('pauseSale', 'The sale is paused.')}
          refresh={refresh}
        >
          <p>No order is taken until you resume it, and the clocks of unpaid orders and turns stop.</p>
        </ActionButton>
      )}
      {phase === 'PAUSED' && (
        <ActionButton
          label="Resume"
          question="Resume this sale?"
          act={steer('resumeSale', 'The sale goes on.')}
          refresh={refresh}
        >
          <p>Unpaid orders and turns get back the time that the pause took.</p>
        </ActionButton>
      )}
      <a class="button" href={linkTo('edit-sale', { id })}>
        Edit
      </a>
      {phase !== 'DRAFT' && phase !== 'ENDED' && (
        <ActionButton
          label="End sale"
          question="End this sale for good?"
          isGrave
          act={steer('endSale', 'The sale has ended.')}
          refresh={refresh}
        >
          <p>It cannot be opened again. Its orders stand.</p>
        </ActionButton>
      )}
    </>
  );
}
