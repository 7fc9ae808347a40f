import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { counted } from '../format.js';
import type { ChallengeKind } from '../generated.js';
import { Check, Input, Select, TextArea } from '../parts/fields.js';
import { Card } from '../parts/page.js';
import { type Draft, NEW_QUESTION } from './draft.js';
import { type Editing, editingEach } from './editing.js';

const CHALLENGES: Record<ChallengeKind, string> = {
  CAPTCHA: 'Characters in a picture',
  QUIZ: 'A quiz question',
  PROOF_OF_WORK: 'A puzzle for the browser',
  TURNSTILE: 'Cloudflare Turnstile',
  HCAPTCHA: 'hCaptcha',
  NONE: 'None',
};
/** Showing 2,000 questions would hide the rest of the form and make typing slow. */
const MAX_SHOWN_AT_FIRST = 10;

function QuestionFields({ draft }: { draft: Editing<Draft> }): JSX.Element {
  const { questions } = draft.value;
  const [isShown, setShown] = useState(questions.length <= MAX_SHOWN_AT_FIRST);
  const set = (changed: Draft['questions']): void => draft.change({ questions: changed });
  const rows = isShown ? editingEach(questions, set, (index) => `questions[${index}].`) : [];
  return (
    <>
      {rows.map((question, index) => (
        <fieldset key={index} class="entry question" aria-label={`Question ${index + 1}`}>
          <TextArea label="Question" maxLength={1000} required {...question.text('prompt')} />
          <TextArea
            label="Right answers"
            placeholder="One on each line"
            required
            {...question.text('answers')}
          />
          <TextArea label="Choices, if any" placeholder="One on each line" {...question.text('choices')} />
          <button type="button" onClick={question.remove}>
            Remove
          </button>
        </fieldset>
      ))}
      <div class="actions">
        <button type="button" onClick={() => (isShown ? set([...questions, NEW_QUESTION]) : setShown(true))}>
          {isShown ? 'Add a question' : `Show ${counted(questions.length, 'question')}`}
        </button>
      </div>
    </>
  );
}

export function ChallengeFields({ draft }: { draft: Editing<Draft> }): JSX.Element {
  const { challenge, questions } = draft.value;
  const milliseconds = { type: 'number', min: 0, max: 60_000, required: true } as const;
  return (
    <Card title="Keeping bots out">
      <div class="fields">
        <Select label="Challenge" options={CHALLENGES} {...draft.text('challenge')} />
        <Input label="Least time to answer, in ms" {...milliseconds} {...draft.text('minAnswerMs')} />
        <Input
          label="Extra wait at most, in ms"
          hint="Drawn for each buyer, which spreads the peak."
          {...milliseconds}
          {...draft.text('answerSpreadMs')}
        />
      </div>
      <Check
        label="Offer the browser's puzzle instead, for buyers who cannot see. Scripts can take it too."
        {...draft.flag('allowProofOfWork')}
      />
      {(challenge === 'QUIZ' || questions.length > 0) && <QuestionFields draft={draft} />}
    </Card>
  );
}
