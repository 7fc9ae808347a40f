export interface Line {
  itemId: string;
  sku: string;
  quantity: number;
  netQuantity: number;
  unitPrice: number;
}

export interface Payment {
  id: string;
  reference: string;
  amount: number;
  extraAmount: number;
  currency: string;
  outcome: string;
  reason: string | null;
  receivedAt: string;
  settledAt: string | null;
}

export interface Order {
  id: string;
  saleId: string;
  buyerId: string;
  status: 'HELD' | 'PAID' | 'EXPIRED' | 'CANCELLED' | 'REFUNDED';
  total: number;
  currency: string;
  createdAt: string;
  payBy: string | null;
  fulfilledAt: string | null;
  paidFromWallet: boolean;
  lines: Line[];
  history: { version: number; at: string; event: string; actor: string; status: string }[];
  payments: Payment[];
  refunds: { at: string; amount: number; restocked: boolean }[];
}

export const PAYMENT_FIELDS = 'id reference amount extraAmount currency outcome reason receivedAt settledAt';

export const ORDER = `query ($id: ID!) { order(id: $id) {
  id saleId buyerId status total currency createdAt payBy fulfilledAt paidFromWallet
  lines { itemId sku quantity netQuantity unitPrice }
  history { version at event actor status }
  payments { ${PAYMENT_FIELDS} }
  refunds { at amount restocked } } }`;

/** Such as "1 × CAP-1 (2 refunded)". */
export const linesText = (lines: Line[]): string =>
  lines
    .map(({ sku, quantity, netQuantity }) => {
      const refunded = quantity - netQuantity;
      return `${netQuantity} × ${sku}${refunded > 0 ? ` (${refunded} refunded)` : ''}`;
    })
    .join(', ');
