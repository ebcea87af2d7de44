"""Connector options that act on the servers."""


def test_drop_on_stop_drops_the_slot_and_the_next_start_is_fresh(rig):
    rig.config |= {"slot.drop.on.stop": "true", "snapshot.mode": "no_data"}
    relay = rig.start()
    rig.commit(5)
    rig.assert_nothing_lost()
    rig.stop(relay)
    assert rig.slot is None

    rig.write_off(rig.commit(5))
    rig.start()
    rig.commit(5)
    rig.assert_nothing_lost(once=True)


def test_drop_on_stop_keeps_the_slot_through_a_reconnect(rig):
    rig.config["slot.drop.on.stop"] = "true"
    proxy = rig.proxy_database()
    rig.start()
    proxy.cut(stay_down=True)
    rig.commit(5, then="DELETE FROM outbox")
    proxy.heal()

    rig.assert_nothing_lost(once=True)


def test_topic_creation_groups_shape_new_topics_only(rig):
    rig.config |= {
        "topic.creation.default.replication.factor": "-1",
        "topic.creation.default.partitions": "3",
        "topic.creation.default.retention.ms": "123456789",
        "topic.creation.groups": "audit",
        "topic.creation.audit.include": ".*audit.*",
        "topic.creation.audit.exclude": ".*audit_draft.*",
        "topic.creation.audit.partitions": "2",
        "topic.creation.audit.cleanup.policy": "compact",
    }
    wanted = {"plain": 3, "audit": 2, "audit_draft": 3, "existing": 5}
    topics = {kind: f"{rig.name}_{kind}.events" for kind in wanted}
    rig.kafka.create_topic(topics["existing"], partitions=5)
    rig.start()
    for kind, topic in topics.items():
        rig.commit(route=f"{rig.name}_{kind}")
        rig.kafka.wait_for_records(topic, 1)

    partitions = rig.kafka.topics()
    assert {kind: partitions[topic] for kind, topic in topics.items()} == wanted
    assert rig.kafka.topic_config(topics["plain"])["retention.ms"] == "123456789"
    assert rig.kafka.topic_config(topics["audit"])["cleanup.policy"] == "compact"


def test_skipped_operations_are_left_out_of_plain_change_events(rig):
    rig.config = {k: v for k, v in rig.config.items() if not k.startswith("transforms")}
    rig.config["skipped.operations"] = "u"
    rig.start()
    rig.commit(then="UPDATE outbox SET type = 'Changed'")
    rig.database.execute("DELETE FROM outbox")

    records = rig.kafka.wait_for_records(f"{rig.name}.public.outbox", 3)
    assert [record.value and record.json()["op"] for record in records] == ["c", "d", None]


def test_an_outbox_without_a_table_relays_committed_messages(rig):
    rig.database.execute("DROP TABLE outbox")
    del rig.config["table.include.list"]
    decoder = "io.debezium.connector.postgresql.transforms.DecodeLogicalDecodingMessageContent"
    rig.config |= {
        "publication.autocreate.mode": "no_tables",
        "message.prefix.include.list": "outbox",
        "transforms": "decode,outbox",
        "transforms.decode.type": decoder,
    }
    rig.start()
    emit = """
        SELECT pg_logical_emit_message(true, %s, json_build_object(
          'id', %s::text, 'aggregatetype', %s::text, 'aggregateid', 'key', 'type', 'Created',
          'payload', '{"n": 1}')::text)
    """
    with rig.database.connect(autocommit=False) as connection:
        connection.execute(emit, ["outbox", "rolled-back", rig.name])
        connection.rollback()
        connection.execute(emit, ["other", "other-prefix", rig.name])
        connection.execute(emit, ["outbox", "committed", rig.name])

    (record,) = rig.kafka.wait_for_records(rig.topic, 1)
    assert (record.header("id"), record.json()) == ("committed", {"n": 1})
