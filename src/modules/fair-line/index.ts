export { DrawResolver } from './draw-resolver.js';
export { postponeTurns } from './entries.js';
export { FairLineCommandQueue } from './fair-line-command-queue.js';
export { FairLineResolver } from './fair-line-resolver.js';
export { FairLineService } from './fair-line-service.js';
export { FairLineViews } from './fair-line-view.js';
export { hashOfSeed, lotOf } from './lots.js';
export { startTurnScheduler, type TurnEvent } from './turn-scheduler.js';
export { turnOf } from './turn-token.js';
