ALTER TABLE sales ADD is_rehearsal boolean NOT NULL DEFAULT false;
