import type { JSX } from 'preact';
import { signIn } from './api.js';
import { Input, submitting } from './parts/fields.js';
import { Page, Problem } from './parts/page.js';
import { useAction } from './use-action.js';

export function SignIn({ reason, onDone }: { reason?: string; onDone(): void }): JSX.Element {
  const { run, isBusy, problem } = useAction();
  return (
    <main class="sign-in">
      <Page title="Sign in" about="to the Flashgate console">
        <form
          class="card"
          onSubmit={submitting(({ token = '' }) => run(() => signIn(token.trim()).then(onDone)))}
        >
          <Input
            label="Admin token or key"
            hint="It stays in this tab's memory, and is forgotten when you reload or leave."
            name="token"
            type="password"
            pattern="[ -~]+"
            required
          />
          <Problem text={problem ?? reason} />
          <button type="submit" class="primary" aria-disabled={isBusy}>
            Sign in
          </button>
        </form>
      </Page>
    </main>
  );
}
