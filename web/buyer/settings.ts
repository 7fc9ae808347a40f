/** The server writes these settings into the page. */
interface Settings {
  shopName?: string;
  signInUrl?: string;
  checkoutUrl?: string;
}

const written = document.querySelector<HTMLMetaElement>('meta[name="flashgate-settings"]')?.content;

export const settings: Settings = JSON.parse(decodeURIComponent(written || '{}'));
export const apiUrl: string = new URL('graphql', location.href).href;

export function withQuery(url: string, query: Record<string, string>): string {
  const link = new URL(url, location.href);
  for (const [name, value] of Object.entries(query)) link.searchParams.set(name, value);
  return link.href;
}
