export interface Line {
  itemId: string;
  sku: string;
  quantity: number;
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
  address: Record<string, string | null> | null;
  history: { version: number; at: string; event: string; actor: string; status: string }[];
  payments: Payment[];
  refunds: { at: string; amount: number; restocked: boolean; lines: Pick<Line, 'itemId' | 'quantity'>[] }[];
}

export const PAYMENT_FIELDS = 'id reference amount extraAmount currency outcome reason receivedAt settledAt';

export const ORDER = `query ($id: ID!) { order(id: $id) {
  id saleId buyerId status total currency createdAt payBy fulfilledAt paidFromWallet
  lines { itemId sku quantity unitPrice }
  address { name line1 line2 city region postalCode country phone }
  history { version at event actor status }
  payments { ${PAYMENT_FIELDS} }
  refunds { at amount restocked lines { itemId quantity } } } }`;

export const refundedUnits = ({ refunds }: Order, { itemId }: Line): number =>
  refunds
    .flatMap(({ lines }) => lines)
    .reduce((units, line) => units + (line.itemId === itemId ? line.quantity : 0), 0);
