"""What tools/archive builds, unpacked in systems that have nothing else of walpost's.

The first build takes several minutes. Later ones reuse build-archive/.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.system.packaging.inside import ROOT, assert_suite_passes
from tests.system.relay import plain
from tests.system.relay import test_security as security
from tests.system.relay.first_steps import FirstSteps
from walpost_lab import secured
from walpost_lab.debian_root import DebianRoot
from walpost_lab.process import scratch_directory

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(os.geteuid() != 0, reason="debootstrap and chroot need root"),
    pytest.mark.skipif(not shutil.which("micromamba"), reason="the archive needs micromamba"),
]

BUILD_LIBRARIES = ROOT / "build-archive/env"
PLACE = "opt/any place"
PROGRAM = f"/{PLACE}/bin/walpost"
STORES = {
    "debian": "etc/ssl/certs/ca-certificates.crt",
    "red hat": "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "suse": "etc/ssl/ca-bundle.pem",
}

authority, kafka, postgres = security.authority, security.kafka, security.postgres


@pytest.fixture(scope="module")
def archive():
    return subprocess.check_output([ROOT / "tools/archive"], text=True).strip()


def unpack(archive, top):
    top.mkdir(parents=True)
    subprocess.run(["tar", "-xzf", archive, "--strip-components=1", "-C", top], check=True)
    return top


@pytest.fixture(scope="module")
def roots(archive):
    roots = {}
    for number, suite in {12: "bookworm", 13: "trixie"}.items():
        roots[number] = root = DebianRoot(suite, scratch_directory("debian") / "root")
        unpack(archive, root.path / PLACE)
        shutil.rmtree(root.path / "usr/share/zoneinfo", ignore_errors=True)
        assert not [*root.path.glob("usr/lib/*/libpq*"), *root.path.glob("usr/lib/*/sasl2")]
    return roots


@pytest.fixture(params=[12, 13], ids="debian{}".format)
def root(request, roots):
    return roots[request.param]


@pytest.fixture
def start_in(start_relay, rig, tmp_path):
    """Launches the rig's connector in a root, which sees no file of the test but the config."""

    def start(root, program=PROGRAM):
        config, bootstrap = rig.connector()
        (tmp_path / "connector.json").write_text(json.dumps(config))
        keep = ["WALPOST_LISTEN"]
        launcher = root.launcher(tmp_path / "walpost", program, share=tmp_path, keep=keep)
        return start_relay(tmp_path / "connector.json", bootstrap, binary=launcher)

    return start


@pytest.fixture
def trust(authority, stack):
    """Puts the lab's authority into a root's own store, for this test."""

    def add(root, store="debian"):
        file = root.path / STORES[store]
        file.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(authority.certificate, file)
        stack.callback(file.unlink)

    return add


def name_no_trust_store(rig):
    for key in ("type", "location"):
        del rig.config[f"producer.override.ssl.truststore.{key}"]


def use_scram_and_tls(rig, authority):
    rig.kafka.add_scram_user("SCRAM-SHA-512")
    security.use_listener(rig, "SASL", authority, security.password_login("SCRAM-SHA-512"))
    security.use_database_tls(rig, authority, sslrootcert="system", channelBinding="require")
    name_no_trust_store(rig)


def assert_main_job(rig, relay):
    relay.wait_for_log("streaming from")
    rig.commit(20)
    rig.roll_back()
    rig.assert_nothing_lost()
    assert relay.http("GET", "/readyz").status == 200
    assert relay.stop() == 0


@pytest.mark.parametrize(
    ("release", "store"), [(12, "debian"), (13, "debian"), (13, "red hat"), (13, "suse")]
)
def test_it_relays_over_scram_and_tls_with_the_hosts_authorities(
    roots, release, store, rig, authority, start_in, trust
):
    use_scram_and_tls(rig, authority)
    rig.commit(2)
    trust(roots[release], store)
    assert_main_job(rig, start_in(roots[release]))


def test_it_trusts_no_broker_that_the_host_does_not(root, rig, authority, start_in):
    security.use_listener(rig, "TLS", authority)
    name_no_trust_store(rig)
    start_in(root).wait_for_log("certificate verify failed")
    assert not rig.delivered()


def test_it_fetches_oauth_tokens_over_tls(root, rig, authority, stack, start_in, trust):
    identity = authority.issue("tokens", host=secured.SERVER_NAME)
    endpoint = stack.enter_context(secured.token_endpoint(tls=identity))
    security.use_oauth(rig, authority, endpoint.url, secured.OAUTH_SECRET)
    name_no_trust_store(rig)
    trust(root)
    assert_main_job(rig, start_in(root))


def test_it_logs_in_with_kerberos(root):
    suite = "tests/system/relay/test_kerberos.py"
    chosen = "wrong_keytab or both_servers or kdc_that_is_down"
    assert_suite_passes(
        root, PROGRAM, BUILD_LIBRARIES / "lib/pkgconfig", "--full", suite, "-k", chosen
    )


def test_its_newer_libraries_pass_the_tests_of_logins_and_of_the_http_server(roots):
    suites = ["tests/system/relay/test_security.py", "tests/system/api/test_guards.py"]
    # The test of the default port makes a namespace, from which the root cannot be entered.
    arguments = ["--full", *suites, "-k", "not newer and not default_port"]
    assert_suite_passes(roots[13], PROGRAM, BUILD_LIBRARIES / "lib/pkgconfig", *arguments)


def test_it_has_its_own_time_zones_and_runs_through_a_link(root, rig, start_in):
    rig.database.execute(f"""CREATE TABLE visits (id int PRIMARY KEY, at timestamptz);
        INSERT INTO visits VALUES (1, '2026-07-01 12:00Z'); GRANT SELECT ON visits TO {rig.role}""")
    plain.capture(rig, "visits")
    rig.config |= {
        "transforms": "zone",
        "transforms.zone.type": "io.debezium.transforms.TimezoneConverter",
        "transforms.zone.converted.timezone": "US/Pacific",
    }
    (root.path / "usr/local/bin/walpost").symlink_to(PROGRAM)
    start_in(root, "walpost").wait_for_log("streaming from")
    (record,) = rig.kafka.wait_for_records(f"{rig.name}.public.visits", 1)
    assert record.json()["after"]["at"] == "2026-07-01T05:00:00-07:00"


def test_init_leads_from_the_archive_to_a_first_event(root, postgres, database, kafka, stack):
    def wrap(variables, words):
        return root.command(*variables, PROGRAM, *words, user="nobody:nogroup")

    steps = FirstSteps(
        postgres, database, kafka, stack, root.path / "srv", wrap=wrap, seen_as="/srv"
    )
    steps.deliver_from_a_new_outbox()
    steps.deliver_from_a_plain_table()


def test_it_relays_on_glibc_2_17_alone(archive, rig, authority, start_relay, tmp_path):
    """The root has only that glibc, which is CentOS 7's."""
    top = tmp_path / "root"
    (glibc,) = BUILD_LIBRARIES.glob("*/sysroot/lib64/libc-2.17.so")
    shutil.copytree(glibc.parent, top / "lib64", symlinks=True)
    unpack(archive, top / PLACE)
    for folder in ("proc", "etc"):
        (top / folder).mkdir(parents=True)
    shutil.copyfile("/etc/hosts", top / "etc/hosts")
    store = top / STORES["red hat"]
    store.parent.mkdir(parents=True)
    shutil.copyfile(authority.certificate, store)

    use_scram_and_tls(rig, authority)
    config, bootstrap = rig.connector()
    (top / "connector.json").write_text(json.dumps(config))
    launcher = tmp_path / "walpost"
    enter = f'mount -t proc proc {top}/proc && exec env -u SSL_CERT_FILE chroot {top} "$@"'
    launcher.write_text(f"#!/bin/sh\nexec unshare --mount sh -c '{enter}' sh '{PROGRAM}' \"$@\"\n")
    launcher.chmod(0o755)
    assert_main_job(rig, start_relay(Path("/connector.json"), bootstrap, binary=launcher))


def test_it_names_no_folder_of_the_build_and_has_each_licence(archive, tmp_path):
    top = unpack(archive, tmp_path / "top")
    files = [file for file in top.rglob("*") if file.is_file()]
    assert [file for file in files if bytes(BUILD_LIBRARIES) in file.read_bytes()] == []
    licences = top / "share/doc/walpost/licenses"
    packages = {row.split("\t")[0] for row in (licences / "packages.tsv").read_text().splitlines()}
    assert {"librdkafka", "libpq", "openssl", "cyrus-sasl", "libstdcxx", "cli11"} <= packages
    assert [name for name in packages if not any((licences / name).iterdir())] == []
