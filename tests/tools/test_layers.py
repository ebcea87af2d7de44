"""The build fails on a dependency that does not point down."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """A copy of the sources, configured in its folder `build`."""
    tree = tmp_path_factory.mktemp("layers")
    for folder in ("src", "include"):
        shutil.copytree(ROOT / folder, tree / folder)
    shutil.copy(ROOT / "CMakeLists.txt", tree)
    for name in ("tools", "docs", "sql", "docker"):
        (tree / name).symlink_to(ROOT / name)
    configured = run("cmake", "-S", tree, "-B", tree / "build", "-G", "Ninja")
    assert configured.returncode == 0, configured.stderr
    return tree


def test_the_program_is_not_built_without_the_check(tree):
    assert "layers.cmake" in run("ninja", "-C", tree / "build", "-t", "commands", "walpost").stdout


@pytest.mark.parametrize(
    ("file", "line", "complaint"),
    [
        ("src/base/log.cc", '#include "walpost/config/load.h"', "base may not include config"),
        ("src/ops/drop.cc", '#include "walpost/monitor/health.h"', "ops may not include monitor"),
        ("include/walpost/model/table.h", '#include "../text/x.h"', "model may not include text"),
        ("src/ops/drop.cc", 'sql->Query("SELECT 1");', "SQL belongs in src/postgres"),
    ],
    ids=["up", "sideways", "relative", "sql"],
)
def test_a_planted_line_fails_the_build(tree, file, line, complaint):
    build = ("ninja", "-C", tree / "build", "layers")
    assert run(*build).returncode == 0
    sound = (tree / file).read_text()
    (tree / file).write_text(f"{sound}{line}\n")
    failed = run(*build)
    (tree / file).write_text(sound)
    assert failed.returncode != 0
    assert f"{file}: {complaint}" in " ".join(failed.stdout.split())
