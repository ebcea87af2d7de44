-- The least that walpost needs. Run it as an administrator, after the outbox table exists, and then
-- give each role a password: in psql, \password walpost.

-- For `walpost run`, `verify` and `replay`. It owns nothing and can change no row. On a managed
-- service, grant the provider's replication role in place of REPLICATION.
CREATE ROLE walpost LOGIN REPLICATION;
GRANT USAGE ON SCHEMA public TO walpost;
GRANT SELECT ON outbox TO walpost;

-- The connector has publication.name=outbox and publication.autocreate.mode=disabled.
-- Only inserts are events, so pruning sends the relay nothing.
CREATE PUBLICATION outbox FOR TABLE outbox
  WITH (publish = 'insert', publish_via_partition_root = true);

-- For `walpost prune`. Only the table's owner can drop partitions; this role deletes their rows.
CREATE ROLE walpost_pruner LOGIN REPLICATION IN ROLE walpost;
GRANT DELETE ON outbox TO walpost_pruner;
