"""`walpost init`."""

import json
import subprocess

import pytest

from tests.system.relay.first_steps import FirstSteps
from walpost_lab import outbox, roles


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


@pytest.mark.full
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


def test_it_proposes_nothing_that_would_harm_the_application(steps, database):
    database.execute(
        """CREATE TABLE log (day date) PARTITION BY RANGE (day);
        CREATE TABLE early PARTITION OF log DEFAULT;
        CREATE TABLE tenants (id int PRIMARY KEY); ALTER TABLE tenants ENABLE ROW LEVEL SECURITY"""
    )
    application = roles.relay(database).dsn
    for table, advice in [("log", "every new partition"), ("tenants", "--role walpost")]:
        refused = steps.init(f"--table={table}", dsn=application)
        assert (refused.returncode, refused.stdout) == (2, "")
        assert advice in refused.stderr


@pytest.mark.full
def test_a_script_that_cannot_get_its_lock_gives_up_whole(steps, postgres, database):
    database.execute("CREATE TABLE keyless (n int)")
    script = steps.init("--table=keyless").stderr
    with database.connect(autocommit=False) as reader:
        reader.execute("SELECT FROM keyless")
        psql = [postgres.bin / "psql", "-X", database.dsn]
        done = subprocess.run(
            psql, input=script, text=True, capture_output=True, timeout=30, check=True
        )
    assert "lock timeout" in done.stderr
    assert database.rows("SELECT FROM pg_publication") == []


@pytest.mark.full
def test_no_generated_column_gets_into_a_replica_identity(make_rig, stack, tmp_path):
    rig = make_rig(18)
    database = rig.database
    database.execute("CREATE TABLE t (n int, twice int GENERATED ALWAYS AS (2 * n) STORED)")
    refused = FirstSteps(rig.postgres, database, rig.kafka, stack, tmp_path).init("--table=t")
    assert (refused.returncode != 0, refused.stdout) == (True, "")
    assert "generated column" in refused.stderr
