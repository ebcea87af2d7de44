"""The .deb and the image, each in a fresh Debian system made with debootstrap.

buildah builds the image from a clone of the checkout's HEAD, which takes several minutes. To keep
its layers for a later run, name a folder in WALPOST_IMAGE_DIR.
"""

import json
import os
import platform
import re
import shlex
import subprocess
import urllib.request
from pathlib import Path

import pytest

from tests.system.packaging.inside import ROOT, assert_suite_passes
from tests.system.relay.first_steps import FirstSteps
from walpost_lab import Process, free_port, wait_until, walpost_binary
from walpost_lab.debian_root import DebianRoot
from walpost_lab.images import Images
from walpost_lab.ports import HOST
from walpost_lab.process import scratch_directory

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(os.geteuid() != 0, reason="debootstrap and chroot need root"),
]


@pytest.fixture(scope="module")
def images():
    directory = Path(os.environ.get("WALPOST_IMAGE_DIR") or scratch_directory("image"))
    clone = directory / "clone"
    if not clone.exists():
        subprocess.run(["git", "clone", "--quiet", ROOT.as_uri(), clone], check=True)
    subprocess.run(["git", "fetch", "--quiet", ROOT.as_uri(), "HEAD"], cwd=clone, check=True)
    subprocess.run(["git", "checkout", "--quiet", "FETCH_HEAD"], cwd=clone, check=True)
    images = Images(directory)
    images.build(clone / "docker/Dockerfile", clone, "build", "--target=build")
    images.build(clone / "docker/Dockerfile", clone, "walpost")
    return images


@pytest.fixture(scope="module")
def stages(images):
    return images.unpack("build"), images.unpack("walpost")


@pytest.fixture
def launch(stack, tmp_path):
    def start(command):
        process = Process(command, tmp_path / "walpost.log")
        stack.callback(lambda: print(process.log))
        stack.callback(process.kill)
        return process

    return start


def assert_main_job(rig, relay):
    relay.wait_for_log("streaming from")
    rig.commit(20)
    rig.roll_back()
    rig.assert_nothing_lost()
    rig.wait_for_acknowledgement()


def fetch(address, path):
    with urllib.request.urlopen(f"http://{address}{path}") as reply:
        return reply.read().decode()


def unit_command(root, name):
    """What systemd would start for the unit, without its sandbox."""
    unit = (root.path / "usr/lib/systemd/system" / name).read_text()
    lines = re.findall("^Environment=(.*)", unit, re.M)
    lines += (
        (root.path / re.search("^EnvironmentFile=/(.*)", unit, re.M)[1]).read_text().split("\n")
    )
    env = dict(line.split("=", 1) for line in lines if line and not line.startswith("#"))
    words = []
    for word in shlex.split(re.search("^ExecStart=(.*)", unit, re.M)[1]):
        if word.startswith("$"):
            words += env.get(word.strip("${}"), "").split()
        else:
            words.append(word.replace("$$", "$"))
    user = re.search("^User=(.*)", unit, re.M)[1]
    return root.command(*(f"{key}={env[key]}" for key in env), *words, user=f"{user}:{user}")


def system_with_the_deb(tmp_path):
    config = walpost_binary().parent / "CPackConfig.cmake"
    subprocess.run(["cpack", "--config", config, "-B", tmp_path], check=True)
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    root = DebianRoot(suite, scratch_directory("debian") / "root")
    root.env["DEBIAN_FRONTEND"] = "noninteractive"
    root.copy_in(next(tmp_path.glob("walpost_*.deb")), "/walpost.deb")
    root.run("apt-get update && apt-get install -y --no-install-recommends /walpost.deb")
    return root


def test_init_leads_from_the_deb_to_a_first_event(postgres, database, kafka, stack, tmp_path):
    root = system_with_the_deb(tmp_path)

    def wrap(variables, words):
        return root.command(*variables, "walpost", *words, user="walpost:walpost")

    directory = root.path / "etc/walpost"
    steps = FirstSteps(
        postgres, database, kafka, stack, directory, wrap=wrap, seen_as="/etc/walpost"
    )
    steps.deliver_from_a_new_outbox()
    steps.deliver_from_a_plain_table()


def test_the_deb_installs_relays_upgrades_and_purges(rig, launch, tmp_path):
    root = system_with_the_deb(tmp_path)
    assert root.run("stat -c '%a %U:%G' /etc/walpost /var/lib/walpost").splitlines() == [
        "750 root:walpost",
        "700 walpost:walpost",
    ]

    etc = root.path / "etc/walpost"
    relay_at, exporter_at = f"{HOST}:{free_port()}", f"{HOST}:{free_port()}"
    (etc / "connectors/orders.json").write_text(json.dumps(rig.config))
    (etc / "worker.properties").write_text(f"bootstrap.servers={rig.bootstrap}\n")
    with (etc / "environment").open("a") as environment:
        print(f"WALPOST_LISTEN={relay_at}\nWALPOST_OPTIONS=--log-format json", file=environment)
        print(
            f"WALPOST_SLOTS_LISTEN={exporter_at}\nWALPOST_DSN={rig.database.dsn}", file=environment
        )
    root.run("dpkg -i /walpost.deb")
    assert root.run("stat -c '%a %U:%G' /etc/walpost") == "750 root:walpost\n"
    rig.commit(2)
    relay = launch(unit_command(root, "walpost.service"))
    assert_main_job(rig, relay)
    assert json.loads(fetch(relay_at, "/connectors")) == [rig.name]
    assert relay.log.startswith("{")
    assert relay.stop() == 0
    exporter = launch(unit_command(root, "walpost-slots.service"))
    exporter.wait_for_log("reading the slots")
    wait_until(lambda: rig.name in fetch(exporter_at, "/metrics"), "the slot's figures")
    assert exporter.stop() == 0

    root.run("apt-get install -y --no-install-recommends systemd man-db")
    assert not root.run("systemd-analyze verify walpost.service walpost-slots.service")
    root.run("dpkg --purge walpost && test ! -e /var/lib/walpost && test ! -e /usr/bin/walpost")


def run_inside(root, rig, launch, *program):
    (root.path / "connector.json").write_text(json.dumps(rig.config))
    address = f"{HOST}:{free_port()}"
    arguments = ["/connector.json", "--bootstrap-servers", rig.bootstrap, "--listen", address]
    rig.commit(2)
    relay = launch(root.command(*program, "run", *arguments))
    assert_main_job(rig, relay)
    wait_until(lambda: "walpost_slot_lag_bytes" in fetch(address, "/metrics"), "slot figures")
    return relay


def test_installed_from_a_clone_it_relays(stages, rig, launch):
    build = stages[0]
    build.run("cmake --install /build --prefix /opt/walpost")
    assert run_inside(build, rig, launch, "/opt/walpost/bin/walpost").stop() == 0


def test_the_image_relays_without_root(stages, rig, launch):
    image = stages[-1]
    relay = run_inside(image, rig, launch, *image.entrypoint)
    assert Path(f"/proc/{relay.pid}").stat().st_uid == 10001
    assert relay.stop() == 0
    assert not (image.path / "usr/bin/g++").exists()


def test_a_container_of_the_image_sends_a_snapshot(images, rig):
    config = scratch_directory("config") / "connector.json"
    config.write_text(json.dumps(rig.config | {"snapshot.mode": "initial_only"}))
    config.chmod(0o644)
    rig.commit(20)
    arguments = ["/connector.json", "--bootstrap-servers", rig.bootstrap, "--listen", f"{HOST}:0"]
    images.run("walpost", "run", *arguments, volume=f"{config}:/connector.json:ro")
    rig.assert_nothing_lost(once=True)


def test_the_image_logs_in_to_kafka_with_scram(stages):
    """Runs the tests of secured servers on the image's binary and libraries."""
    build, image = stages
    libraries = next(build.path.glob("usr/lib/*/pkgconfig/rdkafka.pc")).parent
    assert float(build.run("pkg-config --modversion rdkafka | cut -d. -f1,2")) >= 2.7
    assert_suite_passes(image, "walpost", libraries, "tests/system/relay/test_security.py")
