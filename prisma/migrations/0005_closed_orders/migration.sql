-- For searches by a status that few orders have. It leaves out those that a purchase writes, and so costs a rush nothing.
CREATE INDEX orders_closed ON orders (status, seq) WHERE status IN ('EXPIRED', 'CANCELLED', 'REFUNDED');
