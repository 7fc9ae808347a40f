-- The keys of extendHold leave the history, which has no entry for a call that moved nothing, and is copied into queues.
ALTER TABLE orders ADD extensions jsonb NOT NULL DEFAULT '[]';
UPDATE orders SET
  extensions = jsonb_path_query_array(history, '$[*].extension'),
  history = (SELECT jsonb_agg(entry - 'extension' ORDER BY n) FROM jsonb_array_elements(history) WITH ORDINALITY h(entry, n))
WHERE extended_ms > 0;
UPDATE outbox SET events = (
  SELECT json_agg(CASE WHEN event ? 'entries' THEN jsonb_set(event, '{entries}', (
    SELECT jsonb_agg(entry - 'extension' ORDER BY n) FROM jsonb_array_elements(event -> 'entries') WITH ORDINALITY h(entry, n)))
    ELSE event END)
  FROM jsonb_array_elements(events::jsonb) event)
WHERE strpos(events::text, '"extension"') > 0;
UPDATE webhook_deliveries SET event = event - 'extension' WHERE event ? 'extension';

-- An erasure may remove an entry's key. Everything else about an entry stays fixed.
DROP TRIGGER append_only ON ledger;
CREATE TRIGGER append_only
  BEFORE UPDATE OF seq, wallet_id, kind, amount, balance_after, order_id, created_at OR DELETE OR TRUNCATE ON ledger
  EXECUTE FUNCTION refuse_change();
CREATE TRIGGER keys_only_removed BEFORE UPDATE OF idempotency_key ON ledger
  FOR EACH ROW WHEN (NEW.idempotency_key IS NOT NULL) EXECUTE FUNCTION refuse_change();

CREATE TABLE recent_erasures (
  digest text PRIMARY KEY,
  erased_at timestamptz(3) NOT NULL
);
