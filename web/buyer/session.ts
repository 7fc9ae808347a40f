import { settings, withQuery } from './settings.js';
import { keep, recall } from './tab-storage.js';

export interface Session {
  jwt: string;
  /** To show whose account this is. */
  name: string;
}

/** The page only reads the claims. The server verifies them. */
function sessionOf(jwt: string | undefined): Session | undefined {
  if (!jwt || !/^[\w-]+\.[\w-]+\.[\w-]+$/.test(jwt)) return undefined;
  try {
    const binary = atob((jwt.split('.')[1] as string).replaceAll('-', '+').replaceAll('_', '/'));
    const claims = JSON.parse(
      new TextDecoder().decode(Uint8Array.from(binary, (byte) => byte.charCodeAt(0))),
    );
    return { jwt, name: String(claims.name ?? claims.sub) };
  } catch {
    return undefined;
  }
}

/** The URL of the shop's sign-in page, with a new `state` that it must send back. */
function signInLink(saleId: string): string {
  const state = crypto.getRandomValues(new Uint32Array(4)).join('-');
  keep('state', state);
  return withQuery(settings.signInUrl as string, { sale: saleId, state });
}

export const signIn = (saleId: string): void => location.assign(signInLink(saleId));

export const forgetSession = (): void => keep('jwt', undefined);

export function signOut(): void {
  forgetSession();
  location.reload();
}

/** Takes a JWT from the URL's fragment, which no server or log sees, and stores it for this tab only. */
export function openSession(saleId: string | null): Session | undefined {
  const fragment = new URLSearchParams(location.hash.slice(1));
  if (location.hash) history.replaceState(null, '', location.pathname + location.search);
  const jwt = fragment.get('jwt');
  if (jwt) {
    // Otherwise an attacker's link could sign a buyer in to the attacker's account, to pay for the attacker's order.
    if (fragment.get('state') === recall('state')) {
      keep('state', undefined);
      keep('jwt', jwt);
      return sessionOf(jwt);
    }
    console.warn('The JWT was ignored: it lacks the state that this tab sent to FLASHGATE_SIGN_IN_URL.');
  }
  if (fragment.has('sign-in') && settings.signInUrl && saleId) location.replace(signInLink(saleId));
  return sessionOf(recall('jwt'));
}
