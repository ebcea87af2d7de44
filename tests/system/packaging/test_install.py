"""What `cmake --install` and the .deb put on a machine, from the build folder of the binary."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from walpost_lab import Process, free_port, walpost_binary
from walpost_lab.ports import HOST

ROOT = Path(__file__).parents[3]


def output(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    output("cmake", "--install", walpost_binary().parent, "--prefix", prefix)
    return prefix


@pytest.fixture(scope="module")
def command_line():
    """Each command's options, as --help gives them."""
    listing = output(walpost_binary(), "--help").lower().split("subcommands:")[1]
    commands = re.findall(r"^  ([a-z]+)  ", listing, re.M)
    assert {"run", "slots", "drop"} <= set(commands)
    helps = {command: output(walpost_binary(), command, "--help") for command in commands}
    return {
        command: set(re.findall(r"^ {2,10}(?:-h, *)?(--[a-z-]+)", text, re.M))
        for command, text in helps.items()
    }


def test_the_installed_program_relays(prefix, rig):
    rig.commit(2)
    rig.start(binary=prefix / "bin" / "walpost")
    rig.commit(2)
    rig.assert_nothing_lost()
    assert (prefix / "share/walpost/alerts.yml").exists()
    assert (prefix / "share/walpost/sql/outbox.sql").exists()
    assert (prefix / "share/doc/walpost/operating/runbook.md").exists()


def test_the_man_page_is_sound_and_has_every_option(prefix, command_line):
    page = prefix / "share/man/man1/walpost.1.gz"
    remarks = subprocess.getoutput(f"mandoc -Tlint -Wwarning {page}").splitlines()
    assert [remark for remark in remarks if "missing date" not in remark] == []
    text = re.sub(".\b", "", output("mandoc", "-Tascii", page))
    sections = re.split(r"^   walpost (\w+) ", text.split("EXIT STATUS")[0], flags=re.M)
    found = {
        command: {"--help", *re.findall(r"^ {7}(--[a-z-]+)", section, re.M)}
        for command, section in zip(sections[1::2], sections[2::2], strict=True)
    }
    assert found == command_line


def test_the_image_and_the_manual_name_the_libraries_that_the_build_needs():
    def libraries(file):
        return set(re.findall(r"[\w+-]+-dev\b", (ROOT / file).read_text())) - {"dpkg-dev"}

    needed = libraries("tools/bootstrap.sh") - {"libgtest-dev", "libgmock-dev", "libbenchmark-dev"}
    assert libraries("docker/Dockerfile") == libraries("docs/starting/install.md") == needed


def complete_in_bash(prefix, line):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _walpost
                echo "${COMPREPLY[@]}" """
    file = prefix / "share/bash-completion/completions/walpost"
    return set(output("bash", "-c", script, file, *line.split(" ")).split())


def complete_in_fish(prefix, line):
    file = prefix / "share/fish/vendor_completions.d/walpost.fish"
    offers = output("fish", "--no-config", "-c", f"source {file}; complete -C '{line}'")
    return {offer.split("\t")[0] for offer in offers.splitlines()}


def complete_in_zsh(prefix, line):
    """Types the line into a real terminal, and has zsh insert every match."""
    setup = (
        f"fpath+=({prefix}/share/zsh/vendor-completions); autoload compinit; compinit -uD; "
        "zle -C all complete-word _generic; zstyle :completion:all::::  completer _all_matches "
        '_complete; zstyle ":completion:all:*" insert true; bindkey ^A all; '
        'walpost() { print "<$*>" }'
    )
    script = """zmodload zsh/zpty; zpty shell zsh -fi; zpty -w shell "$1"
                zpty -w shell "$2"$'\\x01'; zpty -w shell exit; zpty -r shell"""
    typed = re.findall("<([^$>]*)>", output("zsh", "-fc", script, "zsh", setup, line, timeout=120))
    return set(typed[-1].split()[line.count(" ") - 1 :])


@pytest.mark.parametrize(
    "complete",
    [
        complete_in_bash,
        pytest.param(complete_in_fish, marks=pytest.mark.full),
        pytest.param(complete_in_zsh, marks=pytest.mark.full),
    ],
)
def test_completion_offers_every_command_and_option(prefix, command_line, complete):
    assert complete(prefix, "walpost ") - {"--help", "--version"} == set(command_line)
    for command, options in command_line.items():
        assert complete(prefix, f"walpost {command} --") == options
    assert complete(prefix, "walpost completion ") == {"bash", "zsh", "fish"}
    assert complete(prefix, "walpost run --log-format j") == {"json"}


@pytest.mark.parametrize("manifest", ["compose.yaml", "kubernetes/walpost.yaml"])
def test_the_manifests_command_line_and_config_relay(manifest, rig, stack, tmp_path):
    """With the lab's servers and folders in place of the containers'."""
    text = (ROOT / "docker" / manifest).read_text()
    files = ROOT / "docker" / re.match(r"\w+", manifest)[0]
    config = Path(shutil.copytree(files, tmp_path / "config"))
    (tmp_path / "password").write_text(f"{rig.database.password}\n")
    for file in config.iterdir():
        moved = file.read_text().replace("/secrets", str(tmp_path))
        file.write_text(moved.replace("kafka:9092", rig.bootstrap))
    line = re.search(r'\["run", .*\]', text)[0].replace("/config", str(config))
    arguments = json.loads(line.replace("kafka:9092", rig.bootstrap))
    for key in ("hostname", "port", "dbname", "user"):
        arguments += ["--set", f"database.{key}={rig.config[f'database.{key}']}"]
    arguments += ["--set", f"slot.name={rig.name}", "--set", f"topic.prefix={rig.name}"]
    env = {"DB_PASSWORD": rig.database.password, "WALPOST_LISTEN": f"{HOST}:{free_port()}"}
    relay = Process([walpost_binary(), *arguments], tmp_path / "log", env=env)
    stack.callback(relay.kill)
    relay.wait_for_log("streaming from")
    rig.commit(2)
    rig.assert_nothing_lost()


@pytest.mark.full
def test_the_playgrounds_application_writes_events(database, postgres):
    files = ROOT / "docker" / "compose"
    database.execute((files / "outbox.sql").read_text())
    bench = [postgres.bin / "pgbench", "--no-vacuum", "--transactions=3", database.dsn]
    assert "processed: 3/3" in output(*bench, f"--file={files / 'order.sql'}")
