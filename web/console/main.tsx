import { render } from 'preact';
import { session, signIn } from './api.js';
import { demoToken } from './demo.js';
import { Shell } from './shell.js';
import { SignIn } from './sign-in.js';

const page = document.getElementById('page') as HTMLElement;

const showConsole = (isDemo: boolean): void => render(<Shell isDemo={isDemo} />, page);
const showSignIn = (reason?: string): void =>
  render(<SignIn reason={reason} onDone={() => showConsole(false)} />, page);

async function start(): Promise<void> {
  const token = await demoToken();
  if (!token) return showSignIn();
  await signIn(token);
  showConsole(true);
}

session.addEventListener('rejected', () => showSignIn('The token or key no longer works.'));
// The Back button can restore a page from the browser's cache, with the token still in memory.
addEventListener('pageshow', ({ persisted }) => persisted && location.reload());
start().catch((error: Error) => showSignIn(error.message));
