-- One event, for pgbench. The stream has it even though its row is deleted at once.
\set order random(1, 1000)
BEGIN;
INSERT INTO outbox VALUES (gen_random_uuid(), 'order', :order,
                           (ARRAY['OrderCreated', 'OrderPaid', 'OrderShipped'])[1 + :order % 3],
                           jsonb_build_object('order', :order));
DELETE FROM outbox;
COMMIT;
