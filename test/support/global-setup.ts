import { throwawayStores } from '../../dist/load/nodes.js';
import { startInSteps } from '../../dist/src/platform/lifetime.js';

export default async function setup(project) {
  const { stop, ...urls } = await startInSteps(throwawayStores);
  project.provide('stores', urls);
  return stop;
}
