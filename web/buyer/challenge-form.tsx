import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { solveProofOfWork } from '../../src/client/index.js';
import { Button } from './button.js';
import { useFocus } from './hooks.js';
import { HostedCheck, isHosted } from './hosted-check.js';
import { useLanguage } from './language.js';
import type { Question } from './use-purchase.js';

interface Props {
  question: Question;
  /** False once it has been answered. */
  isOpen: boolean;
  allowProofOfWork: boolean;
}

export function ChallengeForm(props: Props): VNode {
  const { question } = props;
  const { kind, choices } = question.challenge;
  if (isHosted(kind)) return <HostedCheck kind={kind} question={question} />;
  if (kind === 'PROOF_OF_WORK') return <ProofOfWork {...props} />;
  return choices ? <MultipleChoice {...props} /> : <TypedAnswer {...props} />;
}

function ProofOfWork({ question }: Props): VNode {
  const { words } = useLanguage();
  useEffect(() => {
    const controller = new AbortController();
    solveProofOfWork(question.challenge, controller).then(question.answer, question.fail);
    return () => controller.abort();
  }, [question]);
  return (
    <p class="prompt" tabIndex={-1} ref={useFocus<HTMLParagraphElement>()}>
      {words.calculating}
    </p>
  );
}

function MultipleChoice({ question: { challenge, answer }, isOpen }: Props): VNode {
  // Focus the question, so that an extra Enter does not pick the first choice.
  return (
    <fieldset class="choices" tabIndex={-1} ref={useFocus<HTMLFieldSetElement>()}>
      <legend class="prompt">{challenge.prompt}</legend>
      {challenge.choices?.map((choice) => (
        <Button key={choice} look="secondary" onPress={isOpen && (() => answer(choice))}>
          {choice}
        </Button>
      ))}
    </fieldset>
  );
}

function TypedAnswer({ question: { challenge, answer }, isOpen, allowProofOfWork }: Props): VNode {
  const { words } = useLanguage();
  const input = useFocus<HTMLInputElement>();
  const submit = (event: Event): void => {
    event.preventDefault();
    const typed = input.current?.value.trim();
    if (typed) answer(typed);
  };
  return (
    <form class="stack" onSubmit={submit}>
      <p class="prompt" id="prompt">
        {challenge.image ? words.typeThePicture : challenge.prompt}
      </p>
      {challenge.image && <img class="captcha" src={challenge.image} alt={words.pictureAlt} />}
      <label class="field">
        {words.yourAnswer}
        <input
          ref={input}
          required
          readOnly={!isOpen}
          maxLength={200}
          aria-describedby="prompt"
          autocomplete="off"
          autocapitalize="off"
          spellcheck={false}
          enterkeyhint="send"
        />
      </label>
      <button type="submit" class="primary" aria-disabled={!isOpen}>
        {words.submit}
      </button>
      {challenge.image && (
        <div class="row">
          <Button look="link" onPress={isOpen && (() => answer({ swapFor: 'ANOTHER' }))}>
            {words.anotherPicture}
          </Button>
          {allowProofOfWork && (
            <Button look="link" onPress={isOpen && (() => answer({ swapFor: 'PROOF_OF_WORK' }))}>
              {words.cannotSee}
            </Button>
          )}
        </div>
      )}
    </form>
  );
}
