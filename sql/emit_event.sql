-- An outbox with no table: the event goes to the WAL alone, and only if the transaction commits.
-- Nothing needs pruning, but nothing can be polled, verified or replayed either. The connector has
--
--   message.prefix.include.list=outbox
--   transforms=decode,outbox
--   transforms.decode.type=io.debezium.connector.postgresql.transforms.DecodeLogicalDecodingMessageContent
--   transforms.outbox.type=io.debezium.transforms.outbox.EventRouter

-- Returns the event's id.
CREATE FUNCTION emit_event(
  aggregatetype text,
  aggregateid   text,
  type          text,
  payload       jsonb,
  headers       jsonb DEFAULT '{}',
  traceparent   text DEFAULT NULL
) RETURNS uuid LANGUAGE plpgsql AS $$
DECLARE
  id uuid := gen_random_uuid();
BEGIN
  -- What is in the WAL cannot be fixed, so an event that the relay would be held at fails here.
  IF (aggregatetype ~ '^[A-Za-z0-9._-]+$' AND length(aggregatetype) <= 200) IS NOT TRUE THEN
    RAISE 'aggregatetype must be 1 to 200 letters, digits, dots, hyphens and underscores';
  END IF;
  IF jsonb_typeof(headers) <> 'object' THEN
    RAISE 'headers must be a JSON object';
  END IF;
  -- PostgreSQL never converts a message's content, and JSON must be UTF-8 in any database.
  PERFORM pg_logical_emit_message(true, 'outbox', convert_to(jsonb_build_object(
    'id', id, 'aggregatetype', aggregatetype, 'aggregateid', aggregateid, 'type', type,
    'payload', payload, 'headers', headers, 'traceparent', traceparent)::text, 'UTF8'));
  RETURN id;
END $$;
