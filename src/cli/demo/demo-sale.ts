import { createClient } from 'graphql-ws';
import { WebSocket } from 'ws';
import type { ApiOptions } from '../../client/api.js';
import type { OnStop } from '../../infra/lifetime.js';
import { signBuyerJwt } from '../rehearsal/buyer-jwt.js';
import { Crowd, countsText } from '../rehearsal/crowd.js';
import { createSampleSale, type SampleSale, sampleWish } from '../rehearsal/sample-sale.js';

const UNITS = 300;
const LASTS_MS = 3_600_000;

export interface DemoOptions {
  opensIn: number;
  crowd: number;
}

export interface DemoSale extends SampleSale {
  startsAt: Date;
}

export async function seedDemoSale(admin: ApiOptions, { opensIn }: DemoOptions): Promise<DemoSale> {
  const startsAt = new Date(Date.now() + opensIn * 1000);
  const settings = { startsAt, endsAt: new Date(startsAt.getTime() + LASTS_MS), limitPerBuyer: 2 };
  return { ...(await createSampleSale(admin, { units: UNITS, sizes: 3, settings })), startsAt };
}

export function instructionsFor(origin: string, sale: DemoSale): string {
  const query = `{ sale(id: \\"${sale.id}\\") { title phase items { id label remaining } } }`;
  return `Flashgate is running a demo sale of ${UNITS} units, which opens at ${sale.startsAt.toISOString()}.

  Buyer's page ${origin}/?sale=${sale.id}
  Console      ${origin}/console
  GraphQL      ${origin}/graphql
  WebSocket    ${origin.replace('http', 'ws')}/graphql
  Sign-in      ${origin}/demo/sign-in?buyer=me
  Sale id      ${sale.id}

  curl ${origin}/graphql -H 'content-type: application/json' \\
    -d '{"query": "${query}"}'
`;
}

interface Update {
  saleUpdates: { sale: { phase: string; items: { label: string; remaining: number }[] } };
}

/** Prints a line for each change that a watching browser would be sent. */
export function printUpdates(url: string, saleId: string, onStop: OnStop): void {
  const socket = createClient({ url: url.replace('http', 'ws'), webSocketImpl: WebSocket });
  let lastLine = '';
  socket.subscribe<Update>(
    {
      query: `subscription { saleUpdates(saleId: "${saleId}") { sale { phase items { label remaining } } } }`,
    },
    {
      next: ({ data }) => {
        const sale = data?.saleUpdates.sale;
        const line = `${sale?.phase.padEnd(10)} ${sale?.items.map((item) => `${item.label}: ${item.remaining} left`).join('   ')}`;
        if (line !== lastLine) console.log(line);
        lastLine = line;
      },
      error: () => console.log('The live counts have stopped.'),
      complete: () => {},
    },
  );
  onStop(() => Promise.resolve(socket.dispose()).catch(() => {}));
}

export async function runCrowd(
  url: string,
  jwtSecret: string,
  sale: DemoSale,
  size: number,
  onStop: OnStop,
): Promise<void> {
  const crowd = new Crowd({
    urls: [url],
    saleId: sale.id,
    size,
    signJwt: (buyerId) => signBuyerJwt(jwtSecret, buyerId),
    connections: 64,
    wishOf: (index) => sampleWish(sale, index),
  });
  onStop(() => crowd.disperse());
  await crowd.gather();
  await crowd.rush();
  console.log(`The simulated buyers are done. Their outcomes: ${countsText(crowd.endings)}.`);
}
