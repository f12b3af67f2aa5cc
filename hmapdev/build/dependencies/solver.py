"""Ask uv which versions satisfy some requirements."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from hmapdev.base.errors import HmapError
from hmapdev.build.dependencies.environments import Environment
from hmapdev.build.dependencies.lock import Package
from hmapdev.build.dependencies.uv import UnsatisfiableError, Uv
from hmapdev.bundle.rules import MAX_BUNDLE_SIZE, human_size

_FAILURE = "cannot resolve the dependencies"


class Candidate(NamedTuple):
    """A version that uv chose, and the files that it has."""

    package: Package
    wheels: dict[str, int]
    """Each one's size by its tags. The size is 0 if the index does not tell."""
    has_source: bool

    def size_for(self, environment: Environment) -> int | None:
        """None if no wheel runs there."""
        fitting = (tags for tags in self.wheels if environment.floor_of([tags]) is not None)
        return min((self.wheels[tags] for tags in fitting), default=None)


class TooLargeError(UnsatisfiableError):
    pass


class Solver:
    def __init__(
        self,
        uv: Uv,
        excluded: Sequence[str],
        options: Sequence[str] = (),
        constraints: Sequence[str] = (),
    ) -> None:
        self._uv, self._excluded, self._options = uv, excluded, options
        self._constraints = constraints

    def solve(
        self,
        requirements: Sequence[str],
        options: Sequence[str],
        preferred: Iterable[Package],
        bounds: Sequence[str] = (),
    ) -> list[Candidate]:
        """The `preferred` versions are kept where they fit. `bounds` limit but do not require."""
        tables = [
            f"[[packages]]\nname = {json.dumps(p.name)}\nversion = {json.dumps(p.version)}\n"
            for p in preferred
        ]
        earlier = 'lock-version = "1.0"\ncreated-by = "hmapdev"\n' + "".join(tables)
        text = self._compile(
            requirements, options, bounds, "pylock.toml", earlier if tables else ""
        )
        return [_candidate(table) for table in tomllib.loads(text).get("packages", [])]

    def _compile(
        self,
        requirements: Sequence[str],
        options: Sequence[str],
        bounds: Sequence[str],
        name: str,
        earlier: str,
    ) -> str:
        with TemporaryDirectory() as scratch:
            output = Path(scratch, name)
            if earlier:
                # uv prefers the versions that it finds in its output file.
                output.write_text(earlier)
            command = ["compile", "-", "-o", str(output), *options, *self._options]
            bounds = [*bounds, *self._constraints]
            for option, lines in (("excludes", self._excluded), ("constraints", bounds)):
                if lines:
                    Path(scratch, option).write_text("\n".join(lines))
                    command.append(f"--{option}={Path(scratch, option).as_uri()}")
            self._uv.run(command, requirements, _FAILURE)
            return output.read_text("utf-8")

    def too_large(
        self,
        requirements: Sequence[str],
        environment: Environment,
        packages: Iterable[Package],
        sizes: Mapping[str, int],
    ) -> TooLargeError:
        """The refusal of these wheels, which names the largest and who needs them."""
        earlier = "".join(f"{package.name}=={package.version}\n" for package in packages)
        options = [*environment.uv_options, "--annotation-style=line"]
        try:
            text = self._compile(requirements, options, (), "requirements.txt", earlier)
        except HmapError:
            text = ""  # The sizes alone say enough.
        parents = dict(re.findall(r"(?m)^([\w.-]+)[= ].*# via (.+)", text))
        lines = []
        for name in sorted(sizes, key=sizes.__getitem__, reverse=True)[:5]:
            needed_by = f", needed by {parents[name]}" if name in parents else ""
            lines.append(f"{name}: {human_size(sizes[name])}{needed_by}")
        lines.append(
            "Drop a dependency with `hmapdev remove NAME`, or list an indirect or optional package "
            'that the plugin can do without in "exclude_dependencies" in plg.json.'
        )
        return TooLargeError(
            f"the packages for {environment} take at least {human_size(sum(sizes.values()))}, "
            f"and even a large bundle may take {MAX_BUNDLE_SIZE >> 20} MiB",
            hint="\n".join(lines),
        )


def _candidate(table: dict[str, Any]) -> Candidate:
    if "directory" in table or "version" not in table:
        raise HmapError(
            f"{table['name']} is a folder, which only another package asks for",
            hint="If it is yours, name it yourself: `hmapdev add FOLDER`.",
        )
    wheels = table.get("wheels", [])
    sources = [table[kind] for kind in ("sdist", "archive", "vcs") if kind in table]
    files = (file.get("hashes", {}) for file in (*wheels, *sources))
    hashes = tuple(sorted({f"{kind}:{value}" for file in files for kind, value in file.items()}))
    commit = table.get("vcs", {}).get("commit-id", "")
    package = Package(table["name"], table["version"], table.get("marker", ""), commit, hashes)
    return Candidate(package, {_tags(file): _size(file) for file in wheels}, bool(sources))


def _size(wheel: dict[str, Any]) -> int:
    address = urlsplit(wheel.get("url", ""))
    path = unquote(address.path) if address.scheme == "file" else wheel.get("path", "")
    return os.path.getsize(path) if os.path.isfile(path) else int(wheel.get("size", 0))


def _tags(wheel: dict[str, Any]) -> str:
    name = unquote(wheel.get("name") or wheel.get("url") or wheel["path"])
    return "-".join(name.rpartition(".whl")[0].split("-")[-3:])
