import type { VNode } from 'preact';
import type { Progress, ServerClock } from '../../src/client/index.js';
import { Button } from './button.js';
import { ChallengeForm } from './challenge-form.js';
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

/** In the page and not over it: a modal dialog would cover hCaptcha's own, and hide the stock as it falls. */
export function ChallengePanel({ clock, question, progress, allowProofOfWork, onCancel }: Props): VNode {
  const { words } = useLanguage();
  const isOpen = progress?.step === 'ANSWERING';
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
      <ChallengeForm
        key={question.challenge.id}
        question={question}
        isOpen={isOpen}
        allowProofOfWork={allowProofOfWork}
      />
      <p class="note" role="status">
        {progress && !isOpen && <ProgressNote clock={clock} progress={progress} />}
      </p>
    </section>
  );
}
