"""A Debian system in a folder. It needs root."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from walpost_lab.cache import cache_directory, cached, fetch
from walpost_lab.process import LabError

# The mounts exist only in the command's own namespace, so the folder is always safe to delete.
_ENTER = """
root=$1 user=$2 shared=$3; shift 3
mount -t proc proc "$root/proc" && mount --rbind /dev "$root/dev" || exit
[ -z "$shared" ] || mount --bind "$shared" "$root$shared" || exit
exec chroot --userspec="$user" "$root" env -i "$@"
"""


class DebianRoot:
    """`env`, `user` and `entrypoint` are what a container of it would start with."""

    def __init__(self, suite: str, path: Path) -> None:
        """Copies a minimal system to `path`, unless one is there already."""
        self.path = path
        self.env = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
        self.user = "0:0"
        self.entrypoint: list[str] = []
        if not path.exists():
            base = cache_directory() / f"debian-{suite}"
            command = ["debootstrap", "--variant=minbase", suite, str(base)]
            cached(base, lambda: fetch(f"Debian {suite} with debootstrap, into {base}", command))
            subprocess.run(["cp", "-aT", base, path], check=True)
        for file in ("etc/hosts", "etc/resolv.conf"):
            shutil.copyfile(f"/{file}", path / file)

    def command(self, *words: str, user: str | None = None, share: str = "") -> list[str]:
        """What runs `words` inside. The folder `share`, such as /tmp, is the same as outside."""
        proxies = {
            name: text for name, text in os.environ.items() if name.lower().endswith("_proxy")
        }
        env = [f"{name}={text}" for name, text in (proxies | self.env).items()]
        enter = ["unshare", "--mount", "sh", "-c", _ENTER, "sh", str(self.path)]
        return [*enter, user or self.user, share, *env, *words]

    def launcher(self, path: Path, *words: str, share: Path, keep: Sequence[str] = ()) -> Path:
        """Writes a program that runs `words` inside as root, and passes on the variables `keep`."""
        (self.path / share.relative_to("/")).mkdir(parents=True, exist_ok=True)
        enter = shlex.join(self.command(user="0:0", share=str(share)))
        kept = " ".join(f'${{{name}+"{name}=${name}"}}' for name in keep)
        path.write_text(f'#!/bin/sh\nexec {enter} {kept} {shlex.join(words)} "$@"\n')
        path.chmod(0o755)
        return path

    def run(self, script: str) -> str:
        """Runs a shell script inside, and returns its output."""
        command = self.command("sh", "-c", script)
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if done.returncode:
            raise LabError(f"{script}\nexited with {done.returncode}:\n{done.stdout[-20000:]}")
        return done.stdout

    def copy_in(self, source: Path, target: str) -> None:
        """Replaces `target`."""
        inside = self.path / target.lstrip("/")
        shutil.rmtree(inside, ignore_errors=True)
        subprocess.run(["cp", "-aT", source, inside], check=True)
