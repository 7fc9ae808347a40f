import { ADMIN_TOKEN } from './api.ts';

export const scrape = (node, bearer = ADMIN_TOKEN) =>
  fetch(new URL('/metrics', node.url), {
    headers: { connection: 'close', ...(bearer && { authorization: `Bearer ${bearer}` }) },
  });

/** Each series of a scrape, by its name and labels, less the `flashgate_`. */
export async function metricsOf(node) {
  const samples = (await (await scrape(node)).text()).matchAll(/^flashgate_(\S+) (\S+)$/gm);
  return Object.fromEntries(Array.from(samples, ([, series, value]) => [series, Number(value)]));
}
