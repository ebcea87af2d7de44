"""SQL on one database of a lab server."""

from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg.abc import Params
from psycopg.conninfo import make_conninfo
from psycopg.rows import TupleRow

from walpost_lab.ports import HOST


@dataclass(frozen=True)
class Database:
    """Where a database is. Each call connects anew, so it goes on working after a restart."""

    port: int
    name: str = "postgres"
    user: str = "postgres"
    password: str = "lab-password"
    host: str = HOST

    @property
    def dsn(self) -> str:
        return make_conninfo(
            host=self.host, port=self.port, dbname=self.name, user=self.user, password=self.password
        )

    def connect(self, *, autocommit: bool = True) -> psycopg.Connection[TupleRow]:
        return psycopg.connect(self.dsn, autocommit=autocommit, connect_timeout=10)

    def execute(self, sql: str, params: Params | None = None) -> None:
        """Runs `sql`. Without `params` it may be several statements, which share a transaction."""
        with self.connect() as connection:
            connection.execute(sql.encode(), params)

    def rows(self, sql: str, params: Params | None = None) -> list[TupleRow]:
        with self.connect() as connection:
            return connection.execute(sql.encode(), params).fetchall()

    def value(self, sql: str, params: Params | None = None) -> Any:
        """The first column of the first row, or None if there is no row."""
        rows = self.rows(sql, params)
        return rows[0][0] if rows else None

    def current_lsn(self) -> int:
        """The end of the WAL that has been written."""
        return int(self.value("SELECT pg_current_wal_lsn() - '0/0'"))

    def slot(self, name: str) -> dict[str, Any] | None:
        """The slot's row of pg_replication_slots, or None if there is no such slot."""
        row: dict[str, Any] | None = self.value(
            "SELECT to_jsonb(s) FROM pg_replication_slots s WHERE slot_name = %s", [name]
        )
        return row

    def confirmed_lsn(self, slot: str) -> int:
        """How far the slot is acknowledged, or 0 if it does not exist yet."""
        sql = "SELECT confirmed_flush_lsn - '0/0' FROM pg_replication_slots WHERE slot_name = %s"
        return int(self.value(sql, [slot]) or 0)


def format_lsn(lsn: int) -> str:
    return f"{lsn >> 32:X}/{lsn & 0xFFFFFFFF:X}"
