"""`walpost init`."""

import json

import pytest

from tests.system.relay.first_steps import FirstSteps
from walpost_lab import outbox


@pytest.fixture
def steps(postgres, database, kafka, stack, tmp_path):
    return FirstSteps(postgres, database, kafka, stack, tmp_path)


def test_an_empty_database_gets_an_outbox_and_then_a_plain_table(steps, database):
    steps.deliver_from_a_new_outbox()
    steps.deliver_from_a_plain_table()
    rights = """SELECT rolsuper, has_table_privilege(oid, 'outbox', 'INSERT, UPDATE, DELETE'),
        has_table_privilege(oid, 'orders', 'SELECT') FROM pg_roles WHERE rolname = %s"""
    assert database.rows(rights, [f"{database.name}_outbox"]) == [(False, False, False)]


def test_odd_names_stay_text(steps, database, name):
    odd = ['"A.b"."Or,der\'s ""${x}"" (1)+\\ "', '"Orders"', '"line\nbreak; --é"']
    decoys = ['"A.b"."Or,der\'s ""${x}"" 11"', "orders"]
    database.execute('CREATE SCHEMA "A.b"')
    database.execute("; ".join(f"CREATE TABLE {table} (id int)" for table in odd + decoys))
    database.execute('ALTER TABLE "Orders" ENABLE ROW LEVEL SECURITY')
    steps.set_up(*(f"--table={table}" for table in odd), role=f"{name}_odd")
    published = "SELECT prrelid::regclass::text FROM pg_publication_rel"
    assert sorted(table for (table,) in database.rows(published)) == sorted(odd)
    database.execute("; ".join(f"DELETE FROM {table}" for table in odd))


@pytest.mark.parametrize(
    "table",
    [
        outbox.METADATA_TABLE,
        """CREATE TABLE "Events" ("Id" bigint, "AggregateType" text, "AggregateId" uuid,
            "Payload" bytea) PARTITION BY RANGE ("Id");
        CREATE TABLE early PARTITION OF "Events" DEFAULT""",
    ],
    ids=["underscores", "capitals"],
)
def test_finds_an_outbox_by_its_columns(steps, database, name, table):
    database.execute(f"{table}; {outbox.NOISE_TABLE}")
    done = steps.set_up(role=f"{name}_found")
    assert "transforms.outbox.route.by.field=" in done.stdout
    assert "publish = 'insert'" in done.stderr

    database.execute(outbox.DEBEZIUM_TABLE)
    for arguments in ([], ["--table=outbox", "--table=noise"], ["--table=no such; table"]):
        refused = steps.init(*arguments)
        assert (refused.returncode, refused.stdout) == (2, "")
        assert "--table" in refused.stderr


def test_no_password_is_printed_however_it_is_given(steps, database, tmp_path):
    where, password = f"{database.host}:{database.port}", database.password
    uri = f"postgresql://{database.user}@{where}/{database.name}"
    files = {
        "pgpass": f"*:*:*:*:{password}\n",
        "services": "[shop]\n" + database.dsn.replace(" ", "\n") + "\n",
    }
    for file, text in files.items():
        (tmp_path / file).write_text(text)
        (tmp_path / file).chmod(0o600)
    ways = [
        (uri.replace("@", f":{password}@").replace(where, f"{where},{where}"), []),
        (f"{uri}?password={password}", []),
        (f"{database.dsn} sslpassword={password} options='-c app.password={password}'", []),
        (uri, [f"PGPASSWORD={password}"]),
        (uri, [f"PGPASSFILE={tmp_path / 'pgpass'}"]),
        ("service=shop", [f"PGSERVICEFILE={tmp_path / 'services'}"]),
    ]
    for dsn, variables in ways:
        done = steps.init("--json", dsn=dsn, variables=variables)
        assert password not in done.stdout + done.stderr
        config = json.loads(done.stdout)["config"]
        assert "database.password=${env:DB_PASSWORD}\n" in config
        assert f"database.hostname={database.host}" in config
        assert (f"database.hostname={where},{where}\n" in config) == ("," in dsn)
