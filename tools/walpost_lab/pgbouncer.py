"""A throwaway PgBouncer in front of one database."""

import os
import pwd
import shutil
from dataclasses import replace
from typing import Literal

from walpost_lab.database import Database
from walpost_lab.ports import HOST, free_port
from walpost_lab.process import Process, Server


class PgBouncer(Server):
    """Pools connections to `target`, as its user. `database` is the way in through the pool."""

    def __init__(
        self, target: Database, pool_mode: Literal["session", "transaction"], **settings: object
    ) -> None:
        super().__init__("pgbouncer")
        self.database = replace(target, port=free_port())
        self._process: Process | None = None
        users = self.directory / "users.txt"
        users.write_text(f'"{target.user}" "{target.password}"\n')
        settings = {
            "listen_addr": HOST,
            "listen_port": self.database.port,
            "unix_socket_dir": "",
            "auth_type": "scram-sha-256",
            "auth_file": users,
            "pool_mode": pool_mode,
        } | settings
        lines = ["[databases]", f"{target.name} = host={target.host} port={target.port}"]
        lines += ["[pgbouncer]", *(f"{name} = {value}" for name, value in settings.items())]
        self._config = self.directory / "pgbouncer.ini"
        self._config.write_text("\n".join([*lines, ""]))
        # PgBouncer refuses to run as root.
        self._user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        if self._user:
            for path in (self.directory, users, self._config):
                os.chown(path, self._user.pw_uid, self._user.pw_gid)

    def start(self) -> None:
        program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
        log = self.directory / "pgbouncer.log"
        self._process = Process([program, self._config], log, user=self._user)
        self._process.wait_for_log("process up")

    def kill(self) -> None:
        if self._process:
            self._process.kill()
