-- For searches by a status that few orders have. It leaves out held orders, and so costs a rush for them nothing.
CREATE INDEX orders_closed ON orders (status, seq) WHERE pay_by IS NULL;
