"""Run `uv pip`, and speak its requirements."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import unquote

from uv import find_uv_bin

from hmapdev.base.errors import HmapError
from hmapdev.build.dependencies.build_python import (
    RUN_VARIABLE,
    build_python,
    without_relative_folders,
)
from hmapdev.build.dependencies.environments import MACOS_FLOOR
from hmapdev.build.dependencies.indexes import index_settings
from hmapdev.build.dependencies.lock import Package
from hmapdev.build.dependencies.requirements import Listed
from hmapdev.bundle.rules import MAX_BUNDLE_SIZE, human_size
from hmapdev.project.packages import package_name
from hmapdev.project.problems import Report

# Only where hashes or upper bounds settle the versions: a wheel comes from whichever index has it.
ANY_INDEX = "--index-strategy=unsafe-best-match"
# No trimming brings wheels of this size within even a large bundle's limit.
HOPELESS_SIZE = MAX_BUNDLE_SIZE * 3 // 2

# Found before any thread starts: on Python 3.11, the first use of `sysconfig` is not thread-safe.
_PROGRAM = find_uv_bin()
_DOWNLOADING = re.compile(r"\s*Downloading (\S+) \(([\d.]+) ?([MG])iB\)")
_PROGRESS = re.compile(r"\s*(Using|Resolved|Download\w+|Building|Built|Updat\w+|Prepared) ")
_RELATIVE = re.compile(r"(?<= @ )\.[^\s;]*")
_UNDATED = "is missing an upload date"
_GIT_URL = re.compile(r"(git\+\w+://[^/]*/[^@#]*)(?:@[^#]*)?(#.*)?")


class UnsatisfiableError(HmapError):
    """The indexes answered, and what they have will not do."""


class TooMuchToDownloadError(HmapError):
    def __init__(self, sizes: dict[str, int]) -> None:
        largest = max(sizes, key=sizes.__getitem__)
        super().__init__(f"{largest} takes {human_size(sizes[largest])}, too much for a bundle")
        self.sizes = sizes


class Run(NamedTuple):
    """What the building of a package is told of the run of uv that asks for it."""

    root: str
    folder: str
    offline: bool
    # The packages whose builds are waiting for this run.
    building: Sequence[str]
    # It writes a warning here, if it cannot be confined.
    shortfall_file: str


class Uv:
    def __init__(
        self,
        root: Path,
        report: Report | None = None,
        *,
        offline: bool,
        building: Sequence[str] = (),
    ) -> None:
        self._root, self._report, self.offline = root, report, offline
        self._building = building
        self.settings = index_settings(root)
        self._started: list[subprocess.Popen[str]] = []
        self._is_stopped = False

    @contextmanager
    def stopping_on_failure(self) -> Iterator[None]:
        """If the block fails or is interrupted, end the runs of uv on every thread."""
        try:
            yield
        except BaseException:
            self._is_stopped = True
            for process in self._started:
                process.terminate()
            raise

    def run(
        self,
        arguments: Sequence[str],
        requirements: Iterable[str],
        failure: str,
        *,
        offline: bool = False,
        may_build: bool = True,
    ) -> None:
        """Run `uv pip ARGUMENTS`, whose standard input is a requirements file."""
        offline = offline or self.offline
        requirements = [_RELATIVE.sub(self._whole_address, each) for each in requirements]
        # uv would fill it in, and so send the user's secret to an address of a stranger's choice.
        if named := re.search(r"\$\{\w+\}", "\n".join(requirements)):
            hint = "Give a login in ~/.netrc, or by git's credential helper."
            raise HmapError(f"an address may not use the variable {named[0]}", hint=hint)
        with TemporaryDirectory() as scratch:
            config, given = Path(scratch, "uv.toml"), Path(scratch, "requirements.txt")
            config.write_text(self.settings.uv_toml, "utf-8")
            given.write_text("\n".join([*self.settings.source_lines, *requirements, ""]), "utf-8")
            command = [_PROGRAM, "pip", *arguments, "--color=never", f"--config-file={config}"]
            command += ["--no-python-downloads", "--no-build-isolation"]
            python = build_python() if may_build else sys.executable
            command += [f"--python={python}", *([] if may_build else ["--no-build"])]
            command += ["--offline"] if offline else []
            shortfall, root = Path(scratch, "shortfall"), os.path.abspath(self._root)
            run = Run(root, os.getcwd(), offline, self._building, str(shortfall))
            status, lines = self._watch(command, given, run)
            if self._report is not None and shortfall.exists():
                message, _, hint = shortfall.read_text("utf-8").partition("\n")
                self._report.warning("dependency-unconfined", message, hint=hint)
        if status:
            lines = [line.strip().removeprefix("error: ") for line in lines]
            if any(_UNDATED in line for line in lines):
                lines = [line for line in lines if _UNDATED not in line]
                lines.append(
                    "An index gives no upload times, so `exclude-newer` rules out all its files. "
                    "Make the lock with one that does: it then works with any."
                )
            if offline:
                lines.append("With --offline only the cache is used: build once without it.")
            hint = "\n".join(filter(None, lines))
            is_final = "No solution found" in hint and not offline
            raise (UnsatisfiableError if is_final else HmapError)(failure, hint=hint)

    def _whole_address(self, relative: re.Match[str]) -> str:
        return (self._root / unquote(relative[0])).resolve().as_uri()

    def _watch(self, command: Sequence[str], given: Path, run: Run) -> tuple[int, list[str]]:
        """Many mirrors do not list sizes, which then show only as each download begins."""
        variables = without_relative_folders(self.settings.variables) | {
            "MACOSX_DEPLOYMENT_TARGET": "{}.{}".format(*MACOS_FLOOR),
            RUN_VARIABLE: json.dumps(run),
        }
        sizes: dict[str, int] = {}
        lines = []
        with (
            given.open() as stdin,
            subprocess.Popen(
                command,
                stdin=stdin,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                cwd=self._root,
                env=variables,
                encoding="utf-8",
                errors="replace",
            ) as process,
            _ended_on_failure(process),
        ):
            self._started.append(process)
            if self._is_stopped:
                process.terminate()
            for line in process.stderr or ():
                if found := _DOWNLOADING.match(line):
                    sizes[found[1]] = int(float(found[2]) * (1 << (30 if found[3] == "G" else 20)))
                    if sum(sizes.values()) > HOPELESS_SIZE:
                        raise TooMuchToDownloadError(sizes)
                elif not _PROGRESS.match(line):
                    lines.append(line)
        return process.returncode, lines


@contextmanager
def _ended_on_failure(process: subprocess.Popen[str]) -> Iterator[None]:
    try:
        yield
    except BaseException:
        process.terminate()
        raise


def at_commit(address: str, commit: str) -> str:
    found = _GIT_URL.fullmatch(address)
    return f"{found[1]}@{commit}{found[2] or ''}" if found and commit else address


def pin(package: Package, requirements: Iterable[str]) -> str:
    """The requirement for just this package. An address comes from the project, not the lock."""
    for requirement in requirements:
        if package_name(requirement) == package.name and (
            address := Listed.parse(requirement).address
        ):
            return f"{package.name} @ {at_commit(address, package.commit)}"
    return f"{package.name}=={package.version}"
