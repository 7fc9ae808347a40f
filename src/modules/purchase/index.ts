export { PurchaseBatchers } from './purchase-batcher.js';
export { PurchaseResolver } from './purchase-resolver.js';
export { warmUpPurchases } from './warm-up.js';
