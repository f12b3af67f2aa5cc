"""Follow a page as its reader would.

A fenced block with `title="PATH"` is a file to save, and one with `title="PATH (add)"` goes at that
file's end. In a `console` block, `$ ` starts a command, a prompt starts a line that is typed into
it, and the rest is its output, where `…` is any text.
`sh` blocks change the machine or need an account, and are not run.
"""

import os
import re
import subprocess
from pathlib import Path

from tests.support import HMAPDEV, REPOSITORY

DOCS = REPOSITORY / "docs"

_TYPED = re.compile(r"^(?:hmapdev>|\(Pdb\)) (.*\n)", re.MULTILINE)
# What differs between two honest runs: times, sizes, counts, digests, ports and the platform.
_VARYING = (
    r"\d{4}-\d\d-\d\d [\d:.]+|\d+\.\d+s\b|[\d.]+ [KM]iB|\b[0-9a-f]{32}\b|127\.0\.0\.1:\d+"
    r"|\d+ files|(?:linux|darwin)[_/](?:amd64|arm64)"
)


def fences(page):
    """Each fenced block's first line, without the backticks, and its text."""
    return re.findall(r"^```(.*?)\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def blocks(page, language):
    return [text for info, text in fences(DOCS / page) if info == language]


def shell(script, folder):
    path = os.pathsep.join([str(Path(HMAPDEV).parent), os.environ["PATH"]])
    # `set -e` alone would overlook a failure on the left of `&&`.
    checked = "".join(f"{{ {line}\n}} || exit 1\n" for line in script.splitlines())
    done = subprocess.run(
        ["sh", "-c", checked], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


class Reader:
    """`instead` maps a page's paths and addresses to this test's.

    `stand_ins` maps a command that cannot run here to a function that does its job.
    """

    def __init__(self, folder, *, instead=None, stand_ins=None, env=None, varying=None):
        self.folder = folder
        self._instead = instead or {}
        self._stand_ins = stand_ins or {}
        self._varying = re.compile(f"{_VARYING}|{varying}" if varying else _VARYING)
        path = os.pathsep.join([str(Path(HMAPDEV).parent), os.environ["PATH"]])
        # Unbuffered output would hide lines that a user's pipe gets out of order.
        self._env = os.environ | {"PATH": path, "PYTHONUNBUFFERED": ""} | (env or {})

    def follow(self, page):
        for info, text in fences(DOCS / page):
            if title := re.search(r'title="(.*?)( \(add\))?"', info):
                path = self.folder / self._localised(title[1])
                before = path.read_text("utf-8") + "\n\n" if title[2] else ""
                path.write_text(before + text, "utf-8")
            elif info == "console":
                for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                    self._take(*step.split("\n", 1))

    def _take(self, command, transcript):
        if command in self._stand_ins:
            self._stand_ins[command]()
        elif command.startswith("cd "):
            self.folder /= command.removeprefix("cd ")
        else:
            self._run(self._localised(command), self._localised(transcript))

    def _run(self, command, transcript):
        done = subprocess.run(
            ["sh", "-c", command],
            cwd=self.folder,
            env=self._env,
            input="".join(_TYPED.findall(transcript)),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        shown = _TYPED.sub("", transcript)
        report = f"$ {command}\n{done.stdout}\nThe page has:\n{shown}"
        pieces = re.split(r"^…\n|…", self._varying.sub("*", shown), flags=re.MULTILINE)
        pattern = ".*".join(map(re.escape, pieces))
        assert re.fullmatch(pattern, self._varying.sub("*", done.stdout), re.DOTALL), report
        assert bool(done.returncode) == ("error: " in shown), report

    def _localised(self, text):
        if not self._instead:
            return text
        theirs = "|".join(map(re.escape, self._instead))
        return re.sub(theirs, lambda found: str(self._instead[found[0]]), text)
