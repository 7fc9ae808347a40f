import { queryOnce } from '../support/nodes.js';
import type { Span } from './history.js';
import type { Shop } from './shop.js';
import { DEADLINE_MS } from './shop.js';

export interface OrderRow {
  id: string;
  sale_id: string;
  buyer_id: string;
  idempotency_key: string;
  version: number;
  status: string;
  pay_by: string | null;
  total: number;
  paid_from_wallet: boolean;
  lines: { itemId: string; quantity: number }[];
  history: { event: string; status: string; version: number; at: number }[];
}

/** The server's tables forget a deadline once it has passed, so triggers of the run's own note each hold and turn that runs out. */
export const LOG_DEADLINES = `
  CREATE TABLE hold_log (order_id uuid PRIMARY KEY, ran_out_at timestamptz);
  CREATE FUNCTION log_hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO hold_log VALUES (NEW.id, least(OLD.pay_by, clock_timestamp()));
    RETURN NULL;
  END $$;
  CREATE TRIGGER log_hold AFTER UPDATE ON orders FOR EACH ROW
    WHEN (OLD.status = 'HELD' AND NEW.status = 'EXPIRED') EXECUTE FUNCTION log_hold();

  CREATE TABLE turn_log (buyer_id text, turn int, sale_id uuid, first_ends_at timestamptz, ran_out_at timestamptz);
  CREATE INDEX ON turn_log (buyer_id);
  CREATE FUNCTION log_turn() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF NEW.state = 'GRANTED' AND NEW.turn > OLD.turn THEN
      INSERT INTO turn_log VALUES (NEW.buyer_id, NEW.turn, NEW.sale_id, NEW.turn_ends_at);
    ELSIF NEW.state = 'MISSED' AND OLD.state = 'GRANTED' THEN
      UPDATE turn_log SET ran_out_at = least(OLD.turn_ends_at, clock_timestamp())
      WHERE buyer_id = NEW.buyer_id AND turn = NEW.turn;
    END IF;
    RETURN NULL;
  END $$;
  CREATE TRIGGER log_turn AFTER UPDATE ON line_entries FOR EACH ROW EXECUTE FUNCTION log_turn()`;

/** A hold or turn that ran out, from its start to its last deadline. */
export interface Lapse extends Span {
  name: string;
  buyerId: string;
}

/** What Postgres holds of one run, as plain rows. */
export interface Records {
  sales: { id: string; admission: string; limit_per_buyer: number }[];
  items: { id: string; stock: number; held: number; sold: number }[];
  orders: OrderRow[];
  wallets: { buyer_id: string; balance: number }[];
  debits: { buyer_id: string; idempotency_key: string; at: number }[];
  entries: { buyer_id: string; sale_id: string; turn: number; joined_at: number }[];
  /** Without the turns that ended with the sale. */
  lapses: Lapse[];
}

/** One statement, and so one snapshot. */
export async function readRecords({ rig, sales, name }: Shop): Promise<Records> {
  const queries: Record<keyof Records, string> = {
    sales: 'SELECT id, admission, limit_per_buyer FROM sales WHERE id = ANY ($1)',
    items: 'SELECT * FROM item_counts WHERE sale_id = ANY ($1)',
    orders: 'SELECT * FROM orders WHERE sale_id = ANY ($1)',
    wallets: 'SELECT * FROM wallets WHERE buyer_id LIKE $2',
    debits: `SELECT buyer_id, idempotency_key, extract(epoch FROM created_at) * 1000 AS at
      FROM ledger JOIN wallets ON id = wallet_id WHERE buyer_id LIKE $2 AND kind = 'DEBIT'`,
    entries:
      'SELECT buyer_id, sale_id, turn, extract(epoch FROM joined_at) * 1000 AS joined_at FROM line_entries WHERE sale_id = ANY ($1)',
    lapses: `SELECT name, buyer_id AS "buyerId", extract(epoch FROM began_at) * 1000 AS "fromMs", extract(epoch FROM ran_out_at) * 1000 AS "toMs"
      FROM (
        SELECT 'Order ' || id AS name, buyer_id, created_at AS began_at, ran_out_at
        FROM hold_log JOIN orders ON id = order_id WHERE sale_id = ANY ($1)
        UNION ALL
        SELECT 'Turn ' || turn || ' of ' || buyer_id, buyer_id, first_ends_at - interval '${DEADLINE_MS} ms', ran_out_at
        FROM turn_log JOIN sales ON id = sale_id WHERE sale_id = ANY ($1) AND ran_out_at < ends_at) places`,
  };
  const columns = Object.entries(queries).map(
    ([column, query]) => `(SELECT coalesce(json_agg(r), '[]') FROM (${query}) r) AS ${column}`,
  );
  const [records] = await queryOnce<Records>(rig.postgres.url, `SELECT ${columns}`, [
    sales.map(({ id }) => id),
    `${name}-%`,
  ]);
  return records as Records;
}
