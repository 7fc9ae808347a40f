import { throwawayStores } from '../../dist/load/support/nodes.js';
import { startInSteps } from '../../dist/src/infra/lifetime.js';

export default async function setup(project) {
  const { stop, ...urls } = await startInSteps(throwawayStores);
  project.provide('stores', urls);
  return stop;
}
