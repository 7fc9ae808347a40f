import { setTimeout as sleep } from 'node:timers/promises';
import { askProbe } from '../../support/nodes.js';
import type { Figures, Harness } from '../harness.js';

/** A worker that has started and has served nothing. No collection is forced. */
export async function measureIdle(harness: Harness): Promise<Figures> {
  const { seconds } = harness.sizes;
  const [, cpuUs] = await harness.measure(() => sleep(1000 * seconds));
  return {
    'resident memory, MB': await askProbe(harness.node, 'resident'),
    'Postgres connections': await harness.postgresConnections(),
    'CPU in a second, ms': cpuUs / 1000 / seconds,
  };
}
