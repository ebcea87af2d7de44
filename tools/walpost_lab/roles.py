"""The database roles that docs/operating/security.md and sql/roles.sql recommend.

A superuser may read and do everything, which hides what walpost does when it may not.
"""

import dataclasses

from walpost_lab.database import Database

PUBLICATION = "dbz_publication"
# What sql/polling.sql lets a poller update.
_POLLING_COLUMNS = ["published_at", "status", "publish_attempts", "last_error"]

_SCHEMAS = r"""SELECT quote_ident(nspname) FROM pg_namespace
    WHERE nspname NOT LIKE 'pg\_%' AND nspname <> 'information_schema'"""
_TABLES = f"""SELECT oid::regclass::text FROM pg_class
    WHERE relkind IN ('r', 'p') AND relnamespace::regnamespace::text IN ({_SCHEMAS})"""


def relay(database: Database) -> Database:
    """Logs in as a role that owns nothing, and may replicate and read all tables, future ones too.

    It is named after the database, so altering it affects nobody else on the server.
    """
    login = _create(database, "relay", "REPLICATION")
    _grant_on_all_tables(database, "SELECT", login.user)
    return login


def pruner(database: Database, relay_role: str) -> Database:
    """Logs in as a role that may do what `relay_role` may do now, and delete rows."""
    login = _create(database, "pruner", f"IN ROLE {relay_role}")
    replicates = "SELECT rolreplication FROM pg_roles WHERE rolname = %s"
    # An attribute is not inherited.
    attribute = "REPLICATION" if database.value(replicates, [relay_role]) else "NOREPLICATION"
    database.execute(f"ALTER ROLE {login.user} {attribute}")
    _grant_on_all_tables(database, "DELETE", login.user)
    return login


def allow_polling(database: Database, role: str, table: str) -> None:
    """Lets `role` mark the rows of `table` as sent."""
    sql = "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attname = ANY(%s)"
    if columns := [column for (column,) in database.rows(sql, [table, _POLLING_COLUMNS])]:
        database.execute(f"GRANT UPDATE ({', '.join(columns)}) ON {table} TO {role}")


def give_tables(database: Database, role: str) -> None:
    """Lets `role` create a publication of the tables that exist now, and extend its own."""
    statements = [f"ALTER TABLE {table} OWNER TO {role}" for (table,) in database.rows(_TABLES)]
    statements.append(f'GRANT CREATE ON DATABASE "{database.name}" TO {role}')
    database.execute("; ".join(statements))


def _create(database: Database, job: str, options: str) -> Database:
    login = dataclasses.replace(database, user=f"{database.name}_{job}")
    if not database.value("SELECT true FROM pg_roles WHERE rolname = %s", [login.user]):
        database.execute(f"CREATE ROLE {login.user} LOGIN PASSWORD '{login.password}' {options}")
    return login


def _grant_on_all_tables(database: Database, privilege: str, role: str) -> None:
    schemas = ", ".join(schema for (schema,) in database.rows(_SCHEMAS))
    database.execute(f"""
        GRANT USAGE ON SCHEMA {schemas} TO {role};
        GRANT {privilege} ON ALL TABLES IN SCHEMA {schemas} TO {role};
        ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO {role};
        ALTER DEFAULT PRIVILEGES GRANT {privilege} ON TABLES TO {role}
    """)
