"""`verify` agrees with what the transforms made of a table, and finds a row that differs."""

import pytest

from tests.system.differential.cases.conversions import ZONE, to_time
from tests.system.differential.cases.enrichment import CHANGED, CLOUD, routing, to_value
from tests.system.differential.cases.transforms import UNWRAP, steps
from tests.system.relay.plain import capture
from tests.system.relay.test_verify_tables import found, lose, verify

CONFIGS = {
    "flattened": steps(
        [
            (ZONE, {"converted.timezone": "Asia/Kathmandu"}),
            routing("change.id"),
            CHANGED,
            to_value("changed", "changed", "move"),
            ("Flatten$Value", {}),
        ]
    ),
    "cast": steps(
        [
            (UNWRAP, {}),
            ("Cast$Value", {"spec": "n:string"}),
            to_time("at", "string", format="yyyy-MM-dd", unix_precision="microseconds"),
            ("HoistField$Key", {"field": "key"}),
        ]
    ),
    "cloud_events": CLOUD,
}


@pytest.mark.parametrize(
    "name",
    [
        "flattened",
        *(pytest.param(name, marks=pytest.mark.full) for name in ("cast", "cloud_events")),
    ],
)
def test_verify_finds_only_the_row_that_differs(rig, name):
    rig.database.execute("""
        CREATE TABLE t (id int PRIMARY KEY, n int, at timestamp);
        ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t SELECT n, 0, '2024-02-29 13:00' FROM generate_series(1, 4) n""")
    capture(rig, "t")
    rig.config |= CONFIGS[name]
    rig.kafka.create_topic(f"{rig.name}.public.t", partitions=23)
    relay = rig.start()
    rig.database.execute("UPDATE t SET n = NULL WHERE id = 1; DELETE FROM t WHERE id = 2")
    rig.wait_for_acknowledgement()
    report = verify(rig)
    assert report["complete"] and report["key_counts"]["matching"] == 3

    lose(rig, relay, "UPDATE t SET n = 2 WHERE id = 3")
    assert [state for state, _ in found(verify(rig, code=1))] == ["stale"]
