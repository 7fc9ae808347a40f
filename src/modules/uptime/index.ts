export { postponeHoldsAndTurns } from './postpone.js';
export { Uptime } from './uptime.js';
