"""From `walpost init` to a first event, as the manual has it."""

import subprocess
from pathlib import Path

from walpost_lab import Process, walpost_binary
from walpost_lab.ports import HOST

OUTBOX_EVENT = """INSERT INTO outbox (aggregatetype, aggregateid, type, payload)
    VALUES ('{}', '7', 'Placed', '{{"total": 5}}')"""


class FirstSteps:
    """`wrap` makes a command of variables and words, and sees `directory` as `seen_as`."""

    def __init__(self, postgres, database, kafka, stack, directory, *, wrap=None, seen_as=None):
        self._postgres, self._database, self._kafka, self._stack = postgres, database, kafka, stack
        self._directory = Path(directory)
        self._config = str(Path(seen_as or directory) / "first.properties")
        self._wrap = wrap or (
            lambda variables, words: ["env", *variables, walpost_binary(), *words]
        )

    def _command(self, *words, variables=()):
        own = [f"DB_PASSWORD={self._database.password}", f"WALPOST_LISTEN={HOST}:0", *variables]
        return self._wrap(own, words)

    def walpost(self, *words, variables=()):
        command = self._command(*words, variables=variables)
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
        print(f"--- walpost {words[0]}\n{done.stdout}{done.stderr}")
        return done

    def init(self, *arguments, dsn=None, variables=()):
        servers = ["--dsn", dsn or self._database.dsn, "--bootstrap-servers", self._kafka.bootstrap]
        return self.walpost("init", *servers, *arguments, variables=variables)

    def set_up(self, *arguments, role):
        """Runs init and its SQL, after which `check` passes and no more SQL is needed."""
        done = self.init("--role", role, *arguments)
        assert done.returncode == 0
        assert self._database.password not in done.stdout + done.stderr
        (self._directory / "first.properties").write_text(done.stdout)
        psql = [self._postgres.bin / "psql", "-X", "--set=ON_ERROR_STOP=1", self._database.dsn]
        password = f"ALTER ROLE {role} PASSWORD '{self._database.password}';"
        subprocess.run(psql, input=done.stderr + password, text=True, check=True)
        assert self.walpost("check", self._config).returncode == 0
        again = self.init("--role", role, *arguments)
        assert again.stdout == done.stdout
        assert "No SQL is needed" in again.stderr
        return done

    def run(self):
        relay = Process(self._command("run", self._config), self._directory / "first.log")
        self._stack.callback(lambda: print(relay.log))
        self._stack.callback(relay.kill)
        relay.wait_for_log("streaming from", timeout=300)
        return relay

    def deliver_from_a_new_outbox(self):
        name = self._database.name
        self.set_up(role=f"{name}_outbox")
        relay = self.run()
        self._database.execute(OUTBOX_EVENT.format(name))
        (record,) = self._kafka.wait_for_records(f"{name}.events", 1)
        assert (record.key, record.json()) == (b"7", {"total": 5})
        assert record.header("eventType") == "Placed"
        assert relay.stop() == 0

    def deliver_from_a_plain_table(self):
        name = self._database.name
        self._database.execute("CREATE TABLE orders (id int PRIMARY KEY, note text)")
        self.set_up("--table=orders", role=f"{name}_plain")
        relay = self.run()
        self._database.execute("INSERT INTO orders VALUES (1, 'first')")
        (record,) = self._kafka.wait_for_records(f"{name}.public.orders", 1)
        assert record.json()["after"] == {"id": 1, "note": "first"}
        assert relay.stop() == 0
