-- Readies either outbox table for walpost.source=polling. Rows that are already there count as
-- pending.

ALTER TABLE outbox
  ADD COLUMN published_at     timestamptz,  -- NULL until Kafka has confirmed the event.
  -- The rest is optional, and for people.
  ADD COLUMN status           text NOT NULL DEFAULT 'PENDING',
  ADD COLUMN publish_attempts integer NOT NULL DEFAULT 0,
  ADD COLUMN last_error       text;

-- Keeps each poll cheap, however many rows are published.
CREATE INDEX ON outbox (created_at) WHERE published_at IS NULL;

-- With the role of roles.sql, which then needs no REPLICATION and no publication:
--   GRANT UPDATE (published_at, status, publish_attempts, last_error) ON outbox TO walpost;
