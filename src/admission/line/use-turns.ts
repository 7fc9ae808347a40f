import { Prisma } from '../../platform/database.js';

/** The line's part in the statement that places orders. */
export interface TurnTaking {
  /** A query for the rows of `punctual` (buyer_id, turn) that may buy now. */
  check: Prisma.Sql;
  /** A CTE that ends the turns of `admitted`. */
  use: Prisma.Sql;
}

export const USE_TURNS: TurnTaking = {
  // Locking reads the entry anew, as the statement may have waited for the sale.
  check: Prisma.sql`
    SELECT p.*, e.ticket FROM punctual p, LATERAL (
      SELECT ticket FROM line_entries WHERE buyer_id = p.buyer_id
        AND (sale_id = (SELECT id FROM open) AND turn = p.turn AND turn_ends_at > (SELECT now FROM open)) IS TRUE
      FOR NO KEY UPDATE) e`,
  use: Prisma.sql`
    used AS (
      UPDATE line_entries SET state = 'USED', turn_ends_at = NULL, version = (SELECT stock_version FROM new_version)
      WHERE ticket = ANY (ARRAY(SELECT ticket FROM admitted)))`,
};

export const NO_TURNS: TurnTaking = {
  check: Prisma.sql`SELECT * FROM punctual`,
  use: Prisma.sql`used AS (SELECT)`,
};
