"""A config gives the same records however it was saved or typed, and shows no secret."""

import json
import re
from pathlib import Path

import pytest

from walpost_lab import run_walpost

SAMPLES = Path(__file__).parents[2] / "unit" / "config" / "samples"
WORDS = r"\b(true|false|pgoutput|disable|no_data|filtered|isostring|json|kafka|header|envelope)"


def in_values(pattern, replacement, text):
    """Rewrites what follows the key on each line."""

    def rewrite(line):
        return line[1] + re.sub(pattern, replacement, line[2])

    return re.sub(r"(?m)^(.*?\..*?(?:=|: ))(.*)$", rewrite, text)


FORMS = {
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "trailing spaces": lambda text: text.replace("\n", " \t\n"),
    "padded values": lambda text: in_values(r'"(.*)"', r'"  \1 "', text.replace("=", " =  ")),
    "spaces in lists": lambda text: in_values(r",(?=\w)", " , ", text),
    "capitals": lambda text: in_values(WORDS + r"(?![.\w])", lambda word: word[0].upper(), text),
    "title case": lambda text: in_values(WORDS + r"(?![.\w])", lambda word: word[0].title(), text),
    "unquoted": lambda text: in_values(r'"(true|false|\d+)"', r"\1", text),
}


@pytest.mark.parametrize("sample", sorted(SAMPLES.iterdir()), ids=lambda path: path.name)
def test_every_way_of_saving_a_file_gives_the_same_record(rig, sample, tmp_path):
    def report(text):
        (tmp_path / sample.name).write_bytes(text.encode())
        server = [f"--set=database.port={rig.database.port}", f"--set=database.dbname={rig.name}"]
        arguments = [*server, "--json", "--show-payload"]
        done = run_walpost("check", tmp_path / sample.name, rig.bootstrap, arguments=arguments)
        assert done.returncode == 0, done.stdout
        return json.loads(done.stdout) | {"config": None}

    rig.commit()
    text = sample.read_text()
    clean = report(text)
    (preview,) = clean["previews"]
    assert (preview["topic"], preview["key"]) == (rig.topic, '"key-1"')
    assert preview["value"] == '{"payload":{"n":1,"padding":""},"type":"Created"}'

    variants = {name: form(text) for name, form in FORMS.items() if form(text) != text}
    assert len(variants) >= 6
    assert [name for name, variant in variants.items() if report(variant) != clean] == []


@pytest.mark.parametrize(
    ("sample", "spoil", "cure"),
    [
        ("outbox.json", lambda text: text.encode("utf-16"), "save it as UTF-8"),
        ("outbox.json", lambda text: f"```json\n{text}```".encode(), "Markdown"),
        ("strimzi.yaml", lambda text: text.replace("  ", "\t").encode(), "not tabs"),
        ("outbox.properties", lambda text: in_values("(.+)", r'"\1"', text).encode(), "quotes"),
    ],
)
def test_a_file_that_cannot_be_read_gets_its_cure(sample, spoil, cure, tmp_path):
    (tmp_path / sample).write_bytes(spoil((SAMPLES / sample).read_text()))
    done = run_walpost("check", tmp_path / sample, arguments=["--offline"])

    assert done.returncode == 2
    assert cure in done.stdout + done.stderr


def test_offline_shows_the_effective_config_and_no_secret(tmp_path):
    worker = tmp_path / "worker.properties"
    worker.write_text(
        "bootstrap.servers=127.0.0.1:1\n"
        "producer.compression.type=lz4\n"
        "producer.ssl.truststore.password=hidden\n"
    )
    overrides = [
        "slot.name=chosen",
        "database.user=${file:/absent:user}",
        "database.pasword=hidden",
        "column.mask.hash.SHA-256.with.salt.hidden=public.outbox.type",
        'producer.override.sasl.jaas.config=x required password="hidden";',
    ]
    arguments = ["--offline", "--json", "--worker", worker, *(f"--set={o}" for o in overrides)]
    done = run_walpost("check", SAMPLES / "outbox.json", arguments=arguments)

    assert done.returncode == 0
    assert not re.search("hidden|lab-password", done.stdout + done.stderr)
    assert json.loads(done.stdout)["config"].items() >= {
        ("slot.name", "chosen"),
        ("topic.prefix", "orders"),
        ("database.user", "${file:/absent:user}"),
        ("database.password", "********"),
        ("producer.override.compression.type", "lz4"),
    }


def test_a_predicate_that_no_transform_names_is_only_a_warning():
    arguments = ["--offline", "--set=predicates=p", "--set=predicates.p.type=RecordIsTombstone"]
    done = run_walpost("check", SAMPLES / "outbox.json", arguments=arguments)

    assert done.returncode == 0
    assert "no transform names p" in done.stdout


def test_a_bad_config_is_reported_as_json_too():
    arguments = ["--offline", "--json", "--set=snapshot.mode=sometimes"]
    done = run_walpost("check", SAMPLES / "outbox.json", arguments=arguments)

    assert done.returncode == 2
    (finding,) = json.loads(done.stdout)["findings"]
    assert finding["level"] == "fail"
    assert "`snapshot.mode`" in finding["message"]
