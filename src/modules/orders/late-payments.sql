-- Why an expired order cannot take its units again, as an OwedBackReason of the API. Null if it can.
CREATE FUNCTION late_payment_obstacle(sale sales, expired orders, instant timestamptz) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (
    SELECT CASE
      WHEN (SELECT true FROM blocks WHERE kind = 'BUYER' AND value = expired.buyer_id) THEN 'BUYER_BLOCKED'
      WHEN bool_or(l.quantity > f.free) THEN 'TOO_LATE'
      WHEN sum(l.quantity) > (SELECT units_left FROM allowance_of(sale, expired.buyer_id, expired.person_id)) THEN 'TOO_LATE'
      -- A fair line keeps the units if an entrant waits for them, or if the buyer has joined again.
      WHEN sale.admission = 'FAIR_LINE' AND instant < sale.ends_at AND (
        array_agg(l."itemId") && awaited_items(sale.id) OR is_in_line(sale.id, expired.buyer_id, expired.person_id)) THEN 'TOO_LATE'
    END
    FROM jsonb_to_recordset(expired.lines) l("itemId" uuid, quantity int)
      JOIN free_units(sale.id, instant) f ON f.item_id = l."itemId");
END $$;
