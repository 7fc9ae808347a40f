-- A new sale is empty until the inventory stocks it, in the same transaction.
ALTER TABLE sale_items ALTER stock SET DEFAULT 0;
ALTER TABLE sales ALTER stock_version SET DEFAULT 0;
