import type { OnStandstill } from '../catalog/index.js';
import { postponeTurns } from '../fair-line/index.js';
import { postponeDeadlines } from '../orders/index.js';

export const postponeHoldsAndTurns: OnStandstill = async (tx, saleId, standstill) => {
  await postponeDeadlines(tx, saleId, standstill);
  await postponeTurns(tx, saleId, standstill);
};
