export { AddressPolicy } from './address-policy.js';
export { type OutboxEvent, queueDeliveries } from './deliveries.js';
export { startSenders } from './senders.js';
export { WebhookResolver } from './webhook-resolver.js';
