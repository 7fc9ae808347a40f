-- Takes the sale's lock until the end of the transaction, and returns its row. Take it before the lock of any
-- item, holding, order or wallet. The advisory lock lets a reader wait for this commit without writing anything.
CREATE FUNCTION lock_sale(wanted_id uuid) RETURNS sales LANGUAGE plpgsql AS $$
DECLARE
  sale sales;
BEGIN
  SELECT * INTO sale FROM sales WHERE id = wanted_id FOR NO KEY UPDATE;
  PERFORM pg_advisory_xact_lock(sale_lock_key(wanted_id));
  RETURN sale;
END $$;

CREATE FUNCTION sale_lock_key(sale_id uuid) RETURNS bigint LANGUAGE sql STABLE AS $$
  SELECT hashtextextended(sale_id::text, 0)
$$;

-- A change to an order that leaves free units and allowances alone, such as a payment, takes this lock instead of the
-- sale's. It is shared, so it waits only for an admin's edit (`takeSaleLock`). Returns the sale's row.
CREATE FUNCTION share_payment_lock(wanted_id uuid) RETURNS sales LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_advisory_xact_lock_shared(payment_lock_key(wanted_id));
  RETURN (SELECT sales FROM sales WHERE id = wanted_id);
END $$;

CREATE FUNCTION payment_lock_key(sale_id uuid) RETURNS bigint LANGUAGE sql STABLE AS $$
  SELECT hashtextextended(sale_id::text, 1)
$$;

CREATE FUNCTION is_open_at(sale sales, instant timestamptz) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
  SELECT sale.published AND sale.paused_at IS NULL AND sale.starts_at <= instant AND instant < sale.ends_at
$$;

-- A sale's counts, as the `Stock` of records.ts.
CREATE FUNCTION stock_json(wanted_id uuid) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (
    SELECT jsonb_build_object(
      'version', (SELECT stock_version FROM sales WHERE id = wanted_id),
      'items', jsonb_object_agg(id, jsonb_build_object('stock', stock, 'held', held, 'sold', sold)))
    FROM item_counts WHERE sale_id = wanted_id);
END $$;
