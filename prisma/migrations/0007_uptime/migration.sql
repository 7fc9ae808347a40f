CREATE TABLE commit_probes (
  slot integer PRIMARY KEY
);

CREATE TABLE uptime (
  id boolean PRIMARY KEY DEFAULT true CHECK (id),
  served_at timestamptz(3) NOT NULL
);
INSERT INTO uptime (served_at) VALUES (now());
