"""Run one hook of a package's build for uv, confined as a plugin is.

    building.py -c SCRIPT    in the package's source

The build works on a copy of the source, since git would obey what it wrote in uv's checkout.
"""

import json
import os
import re
import shutil
import sys
import sysconfig
import tomllib
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import msgspec

from hmapdev.base.errors import HmapError
from hmapdev.base.locations import cache_dir, default_home, scratch_for_programs
from hmapdev.build.dependencies.build_python import PACKAGES_VARIABLE, RUN_VARIABLE, build_python
from hmapdev.build.dependencies.requirements import Listed, flaw_in
from hmapdev.build.dependencies.uv import Run, Uv
from hmapdev.confinement import system
from hmapdev.confinement.landlock import Rule
from hmapdev.confinement.shortfalls import fit_to_host
from hmapdev.confinement.tree import ProcessTree

# In uv's cache: the top of a repository or an archive, and a new folder for a hook's results.
_SOURCE = re.compile(r".*?/(git-v\d+/checkouts/[^/]+/[^/]+|sdists-v\d+/.+?/src)(?=/|$)")
_RESULTS = r"/builds-v\d+/\.tmp\w+"
_COMPILER_VARIABLES = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS")
_ASK_FOR_MORE = """
import json, os, pkgutil, sys
sys.path[:1] = map(os.path.abspath, sys.argv[2:])
hook = getattr(pkgutil.resolve_name(sys.argv[1]), "get_requires_for_build_wheel", list)
os.write(3, json.dumps(hook()).encode())
"""


class BuildSystem(msgspec.Struct, rename="kebab"):
    requires: tuple[str, ...] = ("setuptools>=40.8.0",)
    build_backend: str = "setuptools.build_meta:__legacy__"
    backend_path: tuple[str, ...] = ()


class Build:
    def __init__(self, run: Run, source: Path, scratch: Path, results: Sequence[str]) -> None:
        self._run, self._python = run, str(build_python())
        found = _SOURCE.match(str(source))
        self._top = Path(found[0]) if found else source
        work, self._packages = scratch / "work", scratch / "packages"
        self._copy = work / "source"
        self._folder = self._copy / source.relative_to(self._top)
        shutil.copytree(self._top, self._copy, symlinks=True)
        for folder in (self._packages, work / "home", work / "tmp"):
            folder.mkdir()
        self._system = self._read_build_system()

        readable = (self._top, self._packages, sysconfig.get_path("include"))
        needed = [
            *system.interpreter_rules(self._python),
            *(Rule(os.path.realpath(path), "read") for path in readable),
            *(Rule(str(path), "write") for path in (work, *results)),
        ]
        rules = system.system_rules([os.path.realpath(p) for p in (default_home(), cache_dir())])
        self._rules, shortfall = fit_to_host(
            [*rules, *needed], (rule.path for rule in needed), "a package's build code"
        )
        if shortfall:
            print(shortfall, file=sys.stderr, flush=True)
            Path(run.shortfall_file).write_text(shortfall, "utf-8")
        programs = (
            os.path.dirname(self._python),
            self._packages / "bin",
            system.usable_path(rules),
        )
        self._variables = system.inherited_variables(_COMPILER_VARIABLES) | {
            "HOME": str(work / "home"),
            "TMPDIR": str(work / "tmp"),
            "PATH": os.pathsep.join(map(str, programs)),
            "PYTHONUTF8": "1",
            "MACOSX_DEPLOYMENT_TARGET": os.environ["MACOSX_DEPLOYMENT_TARGET"],
            PACKAGES_VARIABLE: str(self._packages),
        }

    def run_hook(self, script: str) -> None:
        wanted = self._system.requires
        self._install(wanted)
        with TemporaryFile() as answer:
            backend = [self._system.build_backend, *self._system.backend_path]
            self._confined(["-c", _ASK_FOR_MORE, *backend], answer.fileno())
            answer.seek(0)
            if more := msgspec.json.decode(answer.read(), type=list[str]):
                self._install([*wanted, *more])
        self._confined(["-c", script.replace(str(self._top), str(self._copy))])

    def _read_build_system(self) -> BuildSystem:
        path = self._folder / "pyproject.toml"
        document = tomllib.loads(path.read_text("utf-8-sig")) if path.is_file() else {}
        return msgspec.convert(document.get("build-system", {}), BuildSystem)

    def _own_name(self) -> list[str]:
        """Only an index's archives can be asked for by name, and those have this file."""
        info = self._top / "PKG-INFO"
        text = info.read_text("utf-8", "replace") if info.is_file() else ""
        return re.findall(r"(?m)^Name: *([\w.-]+)", text)[:1]

    def _install(self, requirements: Sequence[str]) -> None:
        for requirement in requirements:
            if flaw_in(requirement):
                raise HmapError(f"its build needs {requirement!r}, which is not a requirement")
            if Listed.parse(requirement).address:  # It could lead to the user's own files.
                raise HmapError(f"its build needs {requirement!r}, which is not from an index")
        if requirements:
            command = ["install", "-r", "-", "--link-mode=copy", "--target", str(self._packages)]
            # A package that needs itself, even through others, would wait for its own build.
            building = [*self._run.building, *self._own_name()]
            command += [f"--only-binary={name}" for name in building]
            uv = Uv(Path(self._run.root), offline=self._run.offline, building=building)
            uv.run(command, requirements, "cannot get what its build needs")

    def _confined(self, arguments: Sequence[str], *descriptors: int) -> None:
        tree = ProcessTree(self._rules)
        try:
            with open(os.devnull, "rb") as nothing:
                given = [nothing.fileno(), 1, 2, *descriptors]
                pid = tree.spawn([self._python, *arguments], self._folder, self._variables, given)
            if os.waitpid(pid, 0)[1]:
                raise HmapError(
                    "its build failed",
                    hint="Build code is given only its source and the system's files. "
                    "If it needs more and you trust it, build its wheel and depend on that.",
                )
        finally:
            tree.close()


def main(script: str) -> None:
    run, source = Run(*json.loads(os.environ[RUN_VARIABLE])), Path.cwd()
    os.chdir(run.folder)
    # The package has a say in the script, so a link must not lead elsewhere.
    named = map(os.path.realpath, re.findall(rf'"([^"]*?{_RESULTS})[/"]', script))
    results = [path for path in named if re.search(rf"{_RESULTS}$", path)]
    with TemporaryDirectory(dir=scratch_for_programs()) as scratch:
        Build(run, source, Path(scratch).resolve(), results).run_hook(script)


if __name__ == "__main__":
    try:
        main(sys.argv[-1])
    except (HmapError, OSError, ValueError) as error:
        sys.exit(str(error))
