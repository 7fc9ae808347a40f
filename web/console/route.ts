import { useEffect, useState } from 'preact/hooks';

export type Params = Record<string, string | undefined>;

export interface Route {
  view: string;
  params: Params;
}

/** Routes live in the fragment, so that buyers' ids stay out of a proxy's log. */
export function linkTo(view: string, params: Params = {}): string {
  const query = String(
    new URLSearchParams(Object.entries(params).filter(([, value]) => value) as string[][]),
  );
  return `#/${view}${query && `?${query}`}`;
}

export const goTo = (view: string, params?: Params): void => location.assign(linkTo(view, params));

export function useRoute(): Route {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = (): void => setHash(location.hash);
    follow();
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  const [view, query] = hash.slice(2).split('?');
  return { view: view || 'sales', params: Object.fromEntries(new URLSearchParams(query)) };
}
