"""Someone at an incident, with a shell in a folder of their own and nothing of the relay's."""

import os
import re
import subprocess
from pathlib import Path

from walpost_lab import walpost_binary


def printed(text: str, words: str) -> str:
    """The first command in `text` that has these words."""
    return next(command for command in re.findall(r"`([^`\n]+)`", text) if words in command)


class Responder:
    def __init__(self, folder: Path):
        self.folder = folder
        folder.mkdir()
        # A command that names no relay gets an address at which none can be.
        self.env = {"PATH": os.environ["PATH"], "WALPOST_LISTEN": "127.0.0.1:0"}

    def _run(self, command, env):
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.env | env,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        print(f"--- {command}\n{done.stdout}{done.stderr}")
        return done

    def paste(self, line: str, **env):
        return self._run(["bash", "-c", line], env)

    def walpost(self, *arguments, **env):
        return self._run([walpost_binary(), *arguments], env)

    def ask(self, relay, verb, name, *arguments, **env):
        return self.walpost(verb, name, *arguments, "--relay", relay.url, **env)
