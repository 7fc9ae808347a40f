import { WATCH_ACCESS } from '../../../src/client/documents.js';
import { liveMegabytes } from '../../support/nodes.js';
import type { Route } from '../../support/raw-connection.js';
import { announceSale, challengeOf, gatherBuyers, timeStart, WATCH_TOKEN } from '../crowd.js';
import type { Figures, Harness } from '../harness.js';

/** Connects the crowd straight to the node, and times the start until each buyer has a token and the sale's challenge. */
export async function timePushes(harness: Harness, kind: 'NONE' | 'QUIZ' | 'CAPTCHA'): Promise<Figures> {
  const { node, sizes } = harness;
  const routeFrom = (localAddress: string): Route => ({ url: node.url, localAddress });
  const sale = await announceSale(harness, sizes.crowd, kind);
  const watch = kind === 'NONE' ? WATCH_TOKEN : WATCH_ACCESS;

  const [megabytesBefore, connectingAtMs] = [await liveMegabytes(node), performance.now()];
  const buyers = await gatherBuyers(harness, routeFrom, { count: sizes.crowd, sale, watch });
  const connectingMs = performance.now() - connectingAtMs;
  const megabytes = (await liveMegabytes(node)) - megabytesBefore;

  harness.retries = 0;
  // Only pictures take long to prepare.
  const countdownMs = kind === 'CAPTCHA' ? 1000 * sizes.countdown : undefined;
  const { tally, cpuUs } = await timeStart(harness, { sale, buyers, countdownMs }, async (buyer, access) => {
    if (kind === 'NONE') return;
    const { image } = await challengeOf(harness, sale.id, buyer, access);
    if (kind === 'CAPTCHA' && !image) throw new Error('A captcha came without its picture.');
  });
  return {
    'last buyer, ms': tally.percentileMs(100),
    'median buyer, ms': tally.percentileMs(50),
    'CPU for a buyer, µs': cpuUs / sizes.crowd,
    retries: harness.retries,
    ...(kind === 'NONE' && {
      'sockets opened a second': (1000 * sizes.crowd) / connectingMs,
      'memory for a socket, bytes': (1e6 * megabytes) / sizes.crowd,
    }),
  };
}
