CREATE TABLE lease (
  holder text PRIMARY KEY,
  expires_at timestamptz(3) NOT NULL
);
INSERT INTO lease VALUES ('', to_timestamp(0));

ALTER TABLE outbox ADD created_at timestamptz(3) NOT NULL DEFAULT CURRENT_TIMESTAMP;
