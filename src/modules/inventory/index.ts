export { type Allowance, holdersOf, readAllowances, renameHolder } from './allowances.js';
export { findItems, LineInput, linesRule } from './line-input.js';
export { bumpStockVersion, type HoldingMove, type ItemMove, moveStock, resetStock } from './move-stock.js';
export { startReconciler } from './reconciler.js';
export { type Line, sameLines, shortageOf, snapshotOf, unitsOf } from './stock.js';
export { StockResolver } from './stock-resolver.js';
