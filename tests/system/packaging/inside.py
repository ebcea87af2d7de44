"""Runs other suites on a walpost that is installed in a Debian root."""

import os
import subprocess
import sys
from pathlib import Path

from walpost_lab.process import scratch_directory

ROOT = Path(__file__).parents[3]
# What those suites give a relay.
VARIABLES = ["WALPOST_LISTEN", "WALPOST_TOKEN", "WALPOST_TOKEN_FILE", "XDG_STATE_HOME"]
VARIABLES += ["WALPOST_NO_RETRY", "KRB5_CONFIG", "KRB5CCNAME", "KRB5_CLIENT_KTNAME"]


def assert_suite_passes(root, program, pkg_config: Path, *arguments):
    """`pkg_config` has the file that gives the version of its librdkafka."""
    shared = scratch_directory("shared")
    shared.chmod(0o1777)
    launcher = root.launcher(shared / "walpost", program, share=shared, keep=VARIABLES)
    env = {"WALPOST": str(launcher), "TMPDIR": str(shared), "PKG_CONFIG_PATH": str(pkg_config)}
    tests = [sys.executable, "-m", "pytest", "-q", "--tb=short", *arguments]
    subprocess.run(tests, env=os.environ | env, cwd=ROOT, check=True)
