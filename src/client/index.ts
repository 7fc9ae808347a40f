// The public face of `flashgate/client`.
export { decimalsOf, formatMoney } from './amounts.js';
export { RequestError, request } from './api.js';
export type {
  Access,
  AccessState,
  Address,
  AddressInput,
  Challenge,
  Line,
  Order,
  OrderDetails,
  Refusal,
  RefusalCode,
  Sale,
  SaleItem,
} from './documents.js';
export { holdsPlace } from './line.js';
export { solveProofOfWork } from './proof-of-work.js';
export type { KeyValueStore } from './purchase-memory.js';
export type { Answer, Choice, Progress, Solve } from './purchase-request.js';
export { isRefusal } from './refusals.js';
export { SaleClient, type SaleClientOptions } from './sale-client.js';
export { allowanceOf, type SaleState, stands } from './sale-state.js';
export type { ServerClock } from './server-clock.js';
