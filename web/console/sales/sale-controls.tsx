import type { JSX } from 'preact';
import { ask } from '../api.js';
import { time } from '../format.js';
import { END_SALE, type LiveSale, PAUSE_SALE, RESUME_SALE, UPDATE_SALE } from '../generated.js';
import { ActionButton } from '../parts/action-button.js';
import { linkTo } from '../route.js';

export function SaleControls({ sale, refresh }: { sale: LiveSale; refresh(): void }): JSX.Element {
  const { id, phase } = sale;
  const change = (mutation: typeof PAUSE_SALE, done: string) => async (): Promise<string> => {
    await ask(mutation, { id });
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
          act={change(PAUSE_SALE, 'The sale is paused.')}
          refresh={refresh}
        >
          <p>No order is taken until you resume it, and the clocks of unpaid orders and turns stop.</p>
        </ActionButton>
      )}
      {phase === 'PAUSED' && (
        <ActionButton
          label="Resume"
          question="Resume this sale?"
          act={change(RESUME_SALE, 'The sale goes on.')}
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
          isDestructive
          act={change(END_SALE, 'The sale has ended.')}
          refresh={refresh}
        >
          <p>It cannot be opened again. Its orders stand.</p>
        </ActionButton>
      )}
    </>
  );
}
