export { Catalog, type SaleWatch } from './catalog.js';
export { createOnce } from './create-once.js';
export { startEndingPauses } from './end-pauses.js';
export { presentSale } from './present-sale.js';
export { ProductResolver } from './product-resolver.js';
export { createProduct, productRule } from './products.js';
export { normaliseAnswer, type QuestionRecord, questionRule, readQuestions } from './questions.js';
export { READ_LIFETIME_MS } from './read-cache.js';
export {
  EXPIRY_CLOCK,
  readOpenStocks,
  readSale,
  readSaleState,
  readSales,
  requireSaleRow,
  SALE_STATE_JSON,
} from './read-sales.js';
export {
  availabilityOf,
  type Counts,
  type Downtime,
  freeUnits,
  type ItemRecord,
  OUTAGE_MS,
  type Presale,
  type ProductRecord,
  phaseOf,
  type SaleRecord,
  type SaleState,
  type Stock,
} from './records.js';
export { SaleAdminResolver } from './sale-admin-resolver.js';
export { type PostponeDeadlines, SaleEditor } from './sale-editor.js';
export { SaleFeed } from './sale-feed.js';
export { SaleFilter, SaleId } from './sale-id.js';
export { QuestionInput, SaleInput } from './sale-inputs.js';
export { asLockWaiter, awaitSaleLock, readSettledState, takeSaleLock, withSaleLock } from './sale-lock.js';
export { SaleResolver } from './sale-resolver.js';
export { type ItemTerms, itemRule, MAX_ITEMS, MAX_QUESTIONS } from './sale-rules.js';
export { ChallengeKind, SaleItem } from './sale-types.js';
