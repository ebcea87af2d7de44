-- The shop's own tables. sql/outbox.sql and sql/inbox.sql add the rest.

CREATE TABLE stock (
  item     text PRIMARY KEY,
  quantity integer NOT NULL CHECK (quantity >= 0)
);
INSERT INTO stock VALUES ('teapot', 100);

CREATE TABLE orders (
  id       text PRIMARY KEY,  -- Chosen by the client, so that a repeated request is the same order.
  item     text NOT NULL REFERENCES stock,
  quantity integer NOT NULL CHECK (quantity > 0)
);

-- An event can arrive before its commit is visible. The writer holds this lock until it is, so a
-- reader that takes it first can trust that a missing order does not exist.
CREATE PROCEDURE lock_order(id text) LANGUAGE sql
  AS 'SELECT pg_advisory_xact_lock(hashtextextended(id, 0))';

-- No unique key on purpose: only the inbox keeps an order from being shipped twice.
CREATE TABLE fulfilments (
  order_id    text NOT NULL REFERENCES orders,
  event_id    text NOT NULL,
  traceparent text
);

-- Events that no retry would fix, kept for a person so that those behind them go on.
CREATE TABLE parked_events (
  event_id text NOT NULL,
  order_id text,
  reason   text NOT NULL
);
