export { holdersOf, renameHolder } from './allowances.js';
export { findItems, LineInput, linesRule } from './line-input.js';
export {
  type HoldingMove,
  type ItemMove,
  resetStock,
  setInitialStock,
  toHoldingRow,
  toItemRow,
} from './move-stock.js';
export { startReconciler } from './reconciler.js';
export { startRollingUpPaidUnits } from './roll-up.js';
export { type Line, sameLines, shortageOf, snapshotOf, unitsOf } from './stock.js';
export { StockResolver } from './stock-resolver.js';
