export { isErased } from './alias.js';
export { BuyerResolver } from './buyer-resolver.js';
