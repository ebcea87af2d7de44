"""Runs `walpost drill` and `walpost bench` with the rights that the manual lists for them."""

import json
import shlex
from pathlib import Path

from walpost_lab import Process, acls, wait_until, walpost_binary

TOPIC_RIGHTS = ("Create", "Write", "Read", "DescribeConfigs", "Delete")


def allow_scratch(rig) -> None:
    rig.database.execute(f"GRANT CREATE ON DATABASE {rig.database.name} TO {rig.role}")
    if rig.kafka.authorizing:
        rig.kafka.allow(acls.RELAY, "topic", "walpost-scratch.*", *TOPIC_RIGHTS)
        rig.kafka.allow(acls.RELAY, "transactional id", "walpost-scratch.*", "Write")


def scratch_objects(database) -> list[str]:
    rows = database.rows(
        """SELECT name FROM (SELECT nspname::text FROM pg_namespace
            UNION ALL SELECT pubname FROM pg_publication
            UNION ALL SELECT slot_name FROM pg_replication_slots WHERE database = current_database()
        ) AS objects(name) WHERE name LIKE 'walpost_scratch%'"""
    )
    return [name for (name,) in rows]


def assert_gone(rig, plan) -> None:
    assert scratch_objects(rig.database) == []
    topics = {plan["topic"], plan["position_topic"]}
    # Each broker hears of a deletion in its own time.
    wait_until(lambda: not topics & rig.kafka.topics().keys(), "the scratch topics to go")


class Drill(Process):
    """A drill whose one command waits until the test has done its fault, and calls `go_on`."""

    def __init__(self, rig, directory: Path, *arguments: str, binary: Path | None = None) -> None:
        directory.mkdir(exist_ok=True)
        config, bootstrap = rig.connector()
        (directory / "connector.json").write_text(json.dumps(config))
        self._names, self._done = directory / "names", directory / "done"
        names, done = shlex.quote(str(self._names)), shlex.quote(str(self._done))
        # It also ends with the drill, which a test may kill.
        wait = f"""echo $WALPOST_SCRATCH_SLOT $WALPOST_SCRATCH_TOPIC > {names}; echo waiting
            until [ -e {done} ] || ! kill -0 $PPID; do sleep 0.1; done"""
        command = [binary or walpost_binary(), "drill", directory / "connector.json", "--json"]
        command += ["--bootstrap-servers", bootstrap, "--yes", "--inject", wait, *arguments]
        super().__init__(command, directory / "drill.log")

    def wait_for_turn(self) -> None:
        self.wait_until(lambda: "\nwaiting\n" in self.log, "the drill's command", 300)
        self.slot, self.topic = self._names.read_text().split()

    def go_on(self) -> None:
        self._done.touch()

    def result(self) -> tuple[int, dict]:
        return self.wait(300), json.loads(self.log.splitlines()[-1])
