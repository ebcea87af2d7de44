-- The consumer's inbox, in the consumer's own database. It turns "at least once" into one effect:
--
--   BEGIN;
--   INSERT INTO inbox (consumer, event_id) VALUES ('fulfilment', $1) ON CONFLICT DO NOTHING;
--   -- Only if that inserted a row: make the change that the event calls for.
--   COMMIT;
--
-- Commit the Kafka offset afterwards. If two consumers have the same event at once, the second
-- waits at its INSERT for the first one's outcome.

CREATE TABLE inbox (
  consumer    text NOT NULL,  -- The job, not the process: all its instances share the name.
  event_id    text NOT NULL,  -- The record's header `id`.
  received_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (consumer, event_id)
);

-- Keep a row for as long as its event can come again: beyond both the topic's retention and the age
-- at which the outbox is pruned. Then:
--   DELETE FROM inbox WHERE received_at < now() - interval '30 days';
CREATE INDEX ON inbox (received_at);
