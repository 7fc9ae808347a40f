import type { OrderRow } from '../generated.js';

/** Such as "1 × CAP-1 (2 refunded)". */
export const linesText = (lines: OrderRow['lines']): string =>
  lines
    .map(({ sku, quantity, netQuantity }) => {
      const refunded = quantity - netQuantity;
      return `${netQuantity} × ${sku}${refunded > 0 ? ` (${refunded} refunded)` : ''}`;
    })
    .join(', ');
