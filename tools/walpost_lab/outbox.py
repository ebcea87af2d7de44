"""Outbox tables in common use, a typical connector for them, and events to put in them."""

from walpost_lab.database import Database

# The column names that Debezium's event router expects by default.
DEBEZIUM_TABLE = """
CREATE TABLE outbox (
  id            uuid PRIMARY KEY,
  aggregatetype varchar(255) NOT NULL,
  aggregateid   varchar(255) NOT NULL,
  type          varchar(255) NOT NULL,
  payload       jsonb NOT NULL,
  created_at    timestamptz NOT NULL DEFAULT now()
)"""

# Made for a relay that polls: published_at is null while the event is pending.
POLLED_TABLE = """
CREATE TABLE outbox_event (
  id            uuid PRIMARY KEY,
  aggregatetype varchar(255) NOT NULL,
  aggregateid   varchar(255) NOT NULL,
  type          varchar(255) NOT NULL,
  payload       jsonb NOT NULL,
  created_at    timestamptz NOT NULL DEFAULT now(),
  published_at  timestamptz
);
CREATE INDEX ON outbox_event (created_at) WHERE published_at IS NULL"""

# Its own column names, with tracing and delivery metadata.
METADATA_TABLE = """
CREATE TABLE outbox_event (
  id               uuid PRIMARY KEY,
  aggregate_type   text NOT NULL,
  aggregate_id     text NOT NULL,
  event_type       text NOT NULL,
  event_key        text NOT NULL,
  event_version    integer NOT NULL,
  payload          jsonb NOT NULL,
  headers          jsonb NOT NULL DEFAULT '{}',
  tenant_id        text,
  trace_id         text,
  causation_id     text,
  correlation_id   text,
  created_at       timestamptz NOT NULL DEFAULT now(),
  published_at     timestamptz,
  publish_attempts integer NOT NULL DEFAULT 0,
  last_error       text,
  status           text NOT NULL DEFAULT 'PENDING'
)"""

# Stands for the rest of the application. It has no primary key, so publishing it breaks UPDATE.
NOISE_TABLE = "CREATE TABLE noise (n bigint, filler text)"


def connector_config(database: Database, name: str) -> dict[str, str]:
    """The usual Debezium connector for DEBEZIUM_TABLE. `name` is also its prefix and slot.

    A row goes to the topic `<aggregatetype>.events`, keyed by `aggregateid`, with the payload as a
    JSON object and the headers `id` and `eventType`.
    """
    return {
        "name": name,
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "database.hostname": database.host,
        "database.port": str(database.port),
        "database.dbname": database.name,
        "database.user": database.user,
        "database.password": database.password,
        "plugin.name": "pgoutput",
        "slot.name": name,
        "publication.autocreate.mode": "filtered",
        "table.include.list": "public.outbox",
        "topic.prefix": name,
        "heartbeat.interval.ms": "10000",
        "key.converter": "org.apache.kafka.connect.storage.StringConverter",
        "value.converter": "org.apache.kafka.connect.json.JsonConverter",
        "value.converter.schemas.enable": "false",
        "transforms": "outbox",
        "transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter",
        "transforms.outbox.route.topic.replacement": "${routedByValue}.events",
        "transforms.outbox.table.fields.additional.placement": "type:header:eventType",
        "transforms.outbox.table.expand.json.payload": "true",
    }


def insert_events(
    database: Database,
    count: int,
    *,
    aggregate_type: str = "order",
    keys: int = 10,
    padding_bytes: int = 0,
) -> list[str]:
    """Commits `count` events to DEBEZIUM_TABLE in one transaction. Returns their ids in order."""
    rows = database.rows(
        """
        INSERT INTO outbox (id, aggregatetype, aggregateid, type, payload)
        SELECT gen_random_uuid(), %s, 'key-' || mod(n, %s), 'Created',
               jsonb_build_object('n', n, 'padding', repeat('x', %s))
        FROM generate_series(1, %s::int) n
        RETURNING id::text
        """,
        [aggregate_type, keys, padding_bytes, count],
    )
    return [event_id for (event_id,) in rows]
