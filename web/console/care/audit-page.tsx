import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { ask } from '../api.js';
import { clock, counted } from '../format.js';
import { RUN_AUDIT } from '../generated.js';
import { Badge, Page, Problem } from '../parts/page.js';
import { useAction } from '../use-action.js';

interface Finding {
  problems: string[];
  atMs: number;
}

const Result = ({ problems, atMs }: Finding): JSX.Element => (
  <>
    <p>
      <Badge code={problems.length > 0 ? 'FAILED' : 'PASSED'} />{' '}
      {problems.length > 0 ? `Found ${counted(problems.length, 'problem')}` : 'Units and money add up'}, as of{' '}
      {clock(atMs)}.
    </p>
    {problems.map((problem) => (
      <p key={problem} class="problem">
        {problem}
      </p>
    ))}
  </>
);

export function AuditPage({ saleId }: { saleId?: string }): JSX.Element {
  const [finding, setFinding] = useState<Finding>();
  const { run, isBusy, problem } = useAction();
  async function audit(): Promise<void> {
    setFinding(undefined);
    setFinding({ ...(await ask(RUN_AUDIT, { saleId })), atMs: Date.now() });
  }
  return (
    <Page
      title={saleId ? 'Audit of one sale' : 'Audit'}
      about="Recounts units and money from the orders and the ledger, and compares Redis. It is safe during a rush."
      actions={
        <button type="button" class="primary" aria-disabled={isBusy} onClick={() => run(audit)}>
          Run the audit
        </button>
      }
    >
      <Problem text={problem} />
      <div class="card" aria-live="polite">
        {finding ? (
          <Result {...finding} />
        ) : (
          <p class="empty">{isBusy ? 'Counting…' : 'There is no result yet.'}</p>
        )}
      </div>
    </Page>
  );
}
