import { postponeTurns } from '../fair-line/entries.js';
import type { OnStandstill } from '../catalog/sale-editor.js';
import { postponeDeadlines } from '../orders/postpone-deadlines.js';

export const postponeHoldsAndTurns: OnStandstill = async (tx, saleId, standstill) => {
  await postponeDeadlines(tx, saleId, standstill);
  await postponeTurns(tx, saleId, standstill);
};
