-- The outbox table, with the column names that the event router expects by default.
-- Insert one row in the transaction that makes the change which it announces.

CREATE TABLE outbox (
  id            uuid PRIMARY KEY DEFAULT gen_random_uuid(),  -- The header `id`.
  aggregatetype text NOT NULL,   -- Chooses the topic.
  aggregateid   text NOT NULL,   -- The key. Events of one key stay in order.
  type          text NOT NULL,
  payload       jsonb NOT NULL,  -- The value.
  -- For walpost.headers.column: tenant, correlation and causation ids, and the like.
  headers       jsonb NOT NULL DEFAULT '{}' CHECK (jsonb_typeof(headers) = 'object'),
  traceparent   text,            -- For walpost.trace.column.
  -- Not now(), which is the start of the transaction and so says less about order.
  created_at    timestamptz NOT NULL DEFAULT clock_timestamp(),

  -- A name that Kafka refuses would hold every later event. Refuse it here instead.
  CONSTRAINT aggregatetype_names_a_topic CHECK (aggregatetype ~ '^[A-Za-z0-9._-]+$' AND length(aggregatetype) <= 200)
);

-- For the time ranges of `walpost verify`, `replay` and `prune`.
CREATE INDEX ON outbox (created_at);
