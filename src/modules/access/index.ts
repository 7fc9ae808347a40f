export { AccessFeed } from './access-feed.js';
export { AccessResolver } from './access-resolver.js';
export { PurchaseAccess } from './access-types.js';
export type { FairLineAccess, FairLines } from './fair-line-port.js';
export { changePresaleList, ListEdit, removeFromAllPresaleLists } from './presale-list.js';
export { PresaleResolver } from './presale-resolver.js';
export { MAX_LISTED_BUYERS, Presales } from './presales.js';
export { hasTag, SaleKey, SaleKeys, seedOf, tagOf } from './sale-keys.js';
export { Tokens } from './tokens.js';
