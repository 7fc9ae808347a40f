-- A time as milliseconds since 1970, the form that times take in JSON and in code.
CREATE FUNCTION epoch_ms(instant timestamptz) RETURNS bigint LANGUAGE sql STABLE AS $$
  SELECT floor(extract(epoch FROM instant) * 1000)::bigint
$$;

-- The time at this moment, in whole milliseconds. `now()` would give the start of the transaction, before any wait for a lock.
CREATE FUNCTION current_instant() RETURNS timestamptz LANGUAGE sql VOLATILE AS $$
  SELECT date_trunc('milliseconds', clock_timestamp())
$$;
