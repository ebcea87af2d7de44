"""A throwaway PostgreSQL server, and standbys of it."""

import contextlib
import os
import pwd
import shutil
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import psycopg

from walpost_lab import postgres_versions
from walpost_lab.database import Database
from walpost_lab.ports import HOST, free_port
from walpost_lab.process import Process, Server
from walpost_lab.waiting import wait_until

_SETTINGS = {
    "listen_addresses": HOST,
    "unix_socket_directories": "",
    "wal_level": "logical",
    "max_replication_slots": 64,
    "max_wal_senders": 64,
    "timezone": "UTC",
    # Only processes crash here, never the machine.
    "fsync": "off",
    # Keeps shared memory inside the data folder, where a crash cannot leak it.
    "dynamic_shared_memory_type": "mmap",
}
_HBA = [f"host all all {HOST}/32 scram-sha-256", f"host replication all {HOST}/32 scram-sha-256"]


class Postgres(Server):
    """One server, ready for logical replication. `admin` is its superuser's way in."""

    def __init__(
        self,
        version: int | None = None,
        *,
        settings: Mapping[str, object] | None = None,
        hba: Sequence[str] = (),
        files: Mapping[str, bytes] | None = None,
    ) -> None:
        """`hba` lines go before the default ones, which ask everyone for a SCRAM password.

        `files`, such as a TLS key, go into the data folder, readable by the server alone.
        """
        self.version = version or postgres_versions.system_version()
        self.bin = postgres_versions.bin_directory(self.version)
        super().__init__("postgres")
        self.data = self.directory / "data"
        self.host, self.port = HOST, free_port()
        self.address = f"{self.host}:{self.port}"
        self.admin = Database(self.port)
        self.settings = {**_SETTINGS, **(settings or {})}
        self._hba = list(hba)
        self._files = dict(files or {})
        self._process: Process | None = None
        # PostgreSQL refuses to run as root.
        self._user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self._give_to_server(self.directory)

    @property
    def process(self) -> Process:
        assert self._process, "not started"
        return self._process

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.running

    def start(self) -> None:
        if self.running:
            return
        if not self.data.exists():
            self._initdb()
        quoted = {name: str(value).replace("'", "''") for name, value in self.settings.items()}
        conf = "".join(f"{name} = '{value}'\n" for name, value in quoted.items())
        self._write(self.data / "postgresql.conf", conf.encode())
        self._write(self.data / "pg_hba.conf", "\n".join([*self._hba, *_HBA, ""]).encode())
        for name, content in self._files.items():
            self._write(self.data / name, content)
        self._process = self._run("postgres", "-D", self.data, "-p", str(self.port))
        self._process.wait_until(self._serves, "PostgreSQL to accept connections")

    def stop(self, mode: Literal["fast", "immediate"] = "fast", timeout: float = 60) -> None:
        """Does what `pg_ctl stop -m MODE` does. Raises TimeoutError if the server lingers."""
        self.process.signal(signal.SIGINT if mode == "fast" else signal.SIGQUIT)
        self.process.wait(timeout)

    def restart(self) -> None:
        self.stop()
        self.start()

    def crash(self) -> None:
        """Ends the server with no checkpoint, so that the next start has to recover."""
        self.process.kill()

    def kill(self) -> None:
        if self.running:
            self.crash()

    def configure(self, **settings: object) -> None:
        """Changes settings that need no restart."""
        for name, value in settings.items():
            quoted = str(value).replace("'", "''")
            self.admin.execute(f"ALTER SYSTEM SET {name} = '{quoted}'")
        loaded = self.admin.value("SELECT pg_conf_load_time()")
        self.admin.execute("SELECT pg_reload_conf()")
        wait_until(lambda: self.admin.value("SELECT pg_conf_load_time()") > loaded, "a reload")

    def database(self, name: str) -> Database:
        return Database(self.port, name)

    def create_database(self, name: str) -> Database:
        self.admin.execute(f'CREATE DATABASE "{name}"')
        return self.database(name)

    def drop_database(self, name: str) -> None:
        """Drops the database, along with its sessions and slots."""
        end_sessions = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"

        def dropped() -> bool:
            self.admin.execute(end_sessions, [name])
            with contextlib.suppress(psycopg.errors.ObjectInUse):
                self.admin.execute(f'DROP DATABASE IF EXISTS "{name}"')
                return True
            return False

        wait_until(dropped, f"the database {name} to be dropped")

    def standby(self, *, failover_slots: bool = False) -> "Postgres":
        """Returns a streaming standby of this server, to be started with `with`.

        With `failover_slots` (17 and later) it keeps copies of this server's failover slots, and
        this server holds logical changes back until the standby has them.
        """
        standby = Postgres(self.version, settings=self.settings, hba=self._hba, files=self._files)
        standby.copy_from(self, failover_slots=failover_slots)
        return standby

    def copy_from(self, primary: "Postgres", *, failover_slots: bool = False) -> None:
        """Replaces this stopped server's data with a copy of `primary`'s, and follows it."""
        shutil.rmtree(self.data, ignore_errors=True)
        self._run("pg_basebackup", "-d", primary.admin.dsn, "-D", self.data, "-Ncfast").check()
        self.follow(primary, failover_slots=failover_slots)

    def follow(self, primary: "Postgres", *, failover_slots: bool = False) -> None:
        """Makes this stopped server a standby of `primary` from its next start."""
        slot = f"standby_{self.port}"
        if not primary.admin.slot(slot):
            primary.admin.execute("SELECT pg_create_physical_replication_slot(%s, true)", [slot])
        self._write(self.data / "standby.signal", b"")
        # A copied synchronized_standby_slots would name a slot that only the primary has.
        self._write(self.data / "postgresql.auto.conf", b"")
        self.settings |= {"primary_conninfo": primary.admin.dsn, "primary_slot_name": slot}
        if failover_slots:
            self.settings |= {"hot_standby_feedback": "on", "sync_replication_slots": "on"}
            primary.configure(synchronized_standby_slots=slot)

    def wait_for_replay(self, primary: "Postgres") -> None:
        """Waits until this standby has replayed all that `primary` has written so far."""
        lsn = primary.admin.current_lsn()
        replayed = "SELECT pg_last_wal_replay_lsn() - '0/0'"
        wait_until(lambda: self.admin.value(replayed) >= lsn, "the standby to catch up")

    def has_synced_slot(self, slot: str) -> bool:
        """Whether this standby's copy of a failover slot would survive a promotion."""
        copy = self.admin.slot(slot)
        return bool(copy and copy["synced"] and not copy["temporary"])

    def wait_for_synced_slot(self, slot: str, primary: "Postgres") -> None:
        def synced() -> bool:
            # The copy becomes usable only once the original has moved on past a new snapshot.
            primary.admin.execute("SELECT pg_current_xact_id(), pg_log_standby_snapshot()")
            return self.has_synced_slot(slot)

        wait_until(synced, f"the standby to copy the slot {slot}", 120)

    def copy_slot_from(self, primary: "Postgres", slot: str) -> None:
        """Puts a slot's file on this stopped standby, as cluster managers do before version 17."""
        source, target = (server.data / "pg_replslot" / slot for server in (primary, self))
        target.mkdir(mode=0o700, exist_ok=True)
        self._give_to_server(target)
        self._write(target / "state", (source / "state").read_bytes())

    def promote(self) -> None:
        self.admin.execute("SELECT pg_promote()")

    def save_image(self) -> Path:
        """Copies this stopped server's disk, as a volume snapshot would."""
        image = self.directory / "image"
        Process(["cp", "-aT", self.data, image], self.directory / "cp.log").check()
        return image

    def restore_image(self, image: Path) -> None:
        """Puts a saved disk back under this stopped server."""
        shutil.rmtree(self.data)
        Process(["cp", "-aT", image, self.data], self.directory / "cp.log").check()

    def upgrade_from(self, old: "Postgres") -> None:
        """Stops `old`, takes its data with pg_upgrade, and starts in its place, on its port."""
        old.stop()
        self.stop()
        self.port, self.address, self.admin = old.port, old.address, old.admin
        for server in (old, self):
            self._write(server.data / "pg_hba.conf", b"local all all trust\n")
        # Version 18 is the first to turn checksums on, and both sides must agree.
        if old.version < 18 <= self.version:
            self._run("pg_checksums", "--disable", "--no-sync", self.data).check()
        places = ["-b", old.bin, "-d", old.data, "-D", self.data, "-s", self.directory]
        self._run("pg_upgrade", *map(str, places), "--no-sync", "-U", self.admin.user).check()
        self.start()

    def _initdb(self) -> None:
        password = self.directory / "password"
        self._write(password, self.admin.password.encode())
        options = ["--no-sync", "--encoding=UTF8", "--locale=C", "--auth=scram-sha-256"]
        options += [f"--username={self.admin.user}", f"--pwfile={password}"]
        self._run("initdb", "-D", self.data, *options).check()

    def _serves(self) -> bool:
        # The line that pg_ctl reads. It needs no login, which custom hba lines could forbid.
        with contextlib.suppress(FileNotFoundError):
            lines = (self.data / "postmaster.pid").read_text().splitlines()
            return lines[:1] == [str(self.process.pid)] and lines[-1].strip() == "ready"
        return False

    def _run(self, program: str, *arguments: str | Path) -> Process:
        return Process(
            [self.bin / program, *arguments],
            self.directory / f"{program}.log",
            env={"LC_ALL": "C", "HOME": str(self.directory)},
            user=self._user,
            last_signal=signal.SIGQUIT,
        )

    def _write(self, path: Path, content: bytes) -> None:
        path.write_bytes(content)
        path.chmod(0o600)
        self._give_to_server(path)

    def _give_to_server(self, path: Path) -> None:
        if self._user:
            os.chown(path, self._user.pw_uid, self._user.pw_gid)
