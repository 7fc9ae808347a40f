import { defineEnum } from './enums.js';

export const Scope = defineEnum('Scope', 'A part of the admin API that a key can be given.', {
  METRICS: "/metrics, a node's status and a sale's activity.",
  ORDERS: 'Reading, cancelling and fulfilling orders, and their addresses.',
  PAYMENTS: "The provider's payments, extending holds, and refunds. It shows orders without their addresses.",
  WALLETS: 'Balances, ledgers, credits and debits.',
  SALES: 'Products, sales, stock, presales, blocks and the entrance.',
});
export type Scope = keyof typeof Scope;
