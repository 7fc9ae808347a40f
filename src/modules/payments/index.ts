export { PaymentResolver } from './payment-resolver.js';
