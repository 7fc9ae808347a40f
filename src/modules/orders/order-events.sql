-- The history entries that one order has just gained.
CREATE TYPE order_change AS (order_id uuid, sale_id uuid, buyer_id text, entries jsonb);

-- Puts changes in the outbox, as the `OrderEventGroup` of order-events.ts. Call it in the transaction that makes them.
-- Orders with the same entries share one event, and 500 orders share one row.
CREATE FUNCTION publish_order_changes(changes order_change[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO outbox (events)
  SELECT json_agg(event) FROM (
    SELECT (ordinality - 1) / 500 AS chunk, json_build_object(
      'saleId', sale_id, 'entries', entries, 'orderIds', array_agg(order_id), 'buyerIds', array_agg(buyer_id)) AS event
    FROM unnest(changes) WITH ORDINALITY WHERE entries <> '[]' GROUP BY chunk, sale_id, entries) events
  GROUP BY chunk;
END $$;
