export { PurchaseBatchers } from './purchase-batcher.js';
export { PurchaseResolver } from './purchase-resolver.js';
