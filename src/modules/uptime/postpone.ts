import type { PostponeDeadlines } from '../catalog/index.js';
import { postponeTurns } from '../fair-line/index.js';
import { postponeDeadlines } from '../orders/index.js';

export const postponeHoldsAndTurns: PostponeDeadlines = async (tx, saleId, downtime) => {
  await postponeDeadlines(tx, saleId, downtime);
  await postponeTurns(tx, saleId, downtime);
};
