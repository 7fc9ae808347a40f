import type { VNode } from 'preact';
import type { Progress, ServerClock } from '../../src/client/index.js';
import { Button } from './button.js';
import { ChallengeForm } from './challenge-form.js';
import { Countdown } from './countdown.js';
import { useEndOfWait, useFocus, type Waiting } from './hooks.js';
import { useLanguage } from './language.js';
import { ProgressNote } from './progress-note.js';
import type { Question } from './use-purchase.js';

interface Props {
  clock: ServerClock;
  question: Question;
  progress?: Progress;
  allowProofOfWork: boolean;
  onCancel?: () => void;
}

/** Replaces a finished challenge during a wait, which may last minutes. */
function Wait({ clock, wait }: { clock: ServerClock; wait: Waiting }): VNode {
  const { words } = useLanguage();
  return (
    <div class="stack" tabIndex={-1} ref={useFocus<HTMLDivElement>()}>
      {wait.after === 'WRONG_ANSWER' && <p class="setback">{words.notRight}</p>}
      <Countdown clock={clock} label={words.nextCheckIn} until={useEndOfWait(clock, wait)} />
    </div>
  );
}

/** Shown inline: a modal dialog would cover hCaptcha's own dialog and hide the stock count. */
export function ChallengePanel({ clock, question, progress, allowProofOfWork, onCancel }: Props): VNode {
  const { words } = useLanguage();
  const isOpen = progress?.step === 'ANSWERING';
  const wait = progress?.step === 'WAITING' && progress.cause === 'RATE_LIMITED' ? progress : undefined;
  return (
    <section class="card challenge stack" aria-labelledby="challenge-title">
      <div class="row">
        <h2 id="challenge-title">{words.quickCheck}</h2>
        <Button look="link" onPress={onCancel}>
          {words.cancel}
        </Button>
      </div>
      {isOpen && question.after && (
        <p class="setback" role="alert">
          {words.refusals[question.after]}
        </p>
      )}
      {wait && <Wait clock={clock} wait={wait} />}
      <div hidden={Boolean(wait)}>
        <ChallengeForm
          key={question.challenge.id}
          question={question}
          isOpen={isOpen}
          allowProofOfWork={allowProofOfWork}
        />
      </div>
      <p class="note" role="status">
        {progress && !isOpen && !wait && <ProgressNote clock={clock} progress={progress} />}
      </p>
    </section>
  );
}
