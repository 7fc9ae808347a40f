export { AbuseResolver } from './abuse-resolver.js';
export { AbuseSignals, forgetSignals } from './abuse-signals.js';
export { Blocks } from './blocks.js';
