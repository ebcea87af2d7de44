-- In place of outbox.sql: one partition a day, which `walpost prune` drops whole. That leaves no
-- dead rows for VACUUM, which pays off from a few million events a day.

CREATE TABLE outbox (
  id            uuid NOT NULL DEFAULT gen_random_uuid(),
  aggregatetype text NOT NULL,
  aggregateid   text NOT NULL,
  type          text NOT NULL,
  payload       jsonb NOT NULL,
  headers       jsonb NOT NULL DEFAULT '{}' CHECK (jsonb_typeof(headers) = 'object'),
  traceparent   text,
  created_at    timestamptz NOT NULL DEFAULT clock_timestamp(),

  CONSTRAINT aggregatetype_names_a_topic CHECK (aggregatetype ~ '^[A-Za-z0-9._-]+$' AND length(aggregatetype) <= 200),
  -- A partitioned table's key must hold the column that it is partitioned by.
  PRIMARY KEY (id, created_at)
) PARTITION BY RANGE (created_at);

CREATE INDEX ON outbox (created_at);

-- Takes the rows of a day that has no partition, so that the application's inserts never fail.
CREATE TABLE outbox_default PARTITION OF outbox DEFAULT;

-- Creates the missing partitions for `days` days, in UTC. Run it daily.
CREATE FUNCTION create_outbox_partitions(
  days integer DEFAULT 7,
  first_day date DEFAULT (now() AT TIME ZONE 'UTC')::date
) RETURNS void LANGUAGE plpgsql
SET TimeZone = 'UTC' SET search_path FROM CURRENT
SET lock_timeout = '1s'  -- Inserts queue behind the wait for the table's lock.
AS $$
DECLARE
  day date;
  name text;
BEGIN
  FOR day IN SELECT first_day + n FROM generate_series(0, days - 1) n LOOP
    name := 'outbox_' || to_char(day, 'YYYYMMDD');
    -- A day that has begun in the default partition stays there.
    CONTINUE WHEN to_regclass(name) IS NOT NULL OR EXISTS (
      SELECT FROM outbox_default WHERE created_at >= day AND created_at < day + 1);
    EXECUTE format('CREATE TABLE %I PARTITION OF outbox FOR VALUES FROM (%L) TO (%L)',
                   name, day::timestamptz, (day + 1)::timestamptz);
  END LOOP;
END $$;

SELECT create_outbox_partitions();
