"""Decide what each plugin gets: its own folders, the system, and what the owner has granted."""

import hashlib
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from hmapdev.base import cache
from hmapdev.base.locations import cache_dir
from hmapdev.confinement import system
from hmapdev.confinement.landlock import Rule
from hmapdev.confinement.shortfalls import ON_WINDOWS_DRIVE, fit_to_host, is_on_9p
from hmapdev.runtime.errors import StartError
from hmapdev.runtime.home import trees
from hmapdev.runtime.home.config import Grant
from hmapdev.runtime.home.folder import Home
from hmapdev.runtime.logs.journal import Journal
from hmapdev.runtime.sandbox.access import CLOSED_PATH, Access
from hmapdev.runtime.tasks import finished_in_thread

_IN_SHARED_MEMORY = (
    f"the home is in {system.SHARED_MEMORY}, so plugins can open any file of it that they can name"
    "\nKeep the home, or TMPDIR for a temporary one, somewhere else."
)


class Sandbox:
    def __init__(self, home: Home, journal: Journal) -> None:
        # For every plugin of this run: paths to read and write, or no confinement at all.
        self.allowed: list[Path] = []
        self.is_off = False
        self.timezone = "UTC"
        self.common_variables: dict[str, str] = {}
        # The project or bundle that a plugin was installed from, if this run knows it.
        self.origins: dict[str, Path] = {}
        # What a debugger needs, by plugin.
        self.variables: dict[str, dict[str, str]] = {}
        self.readable: dict[str, list[Path]] = {}
        self._home = home
        self._journal = journal
        self._shortfalls: set[str] = set()

    def access(
        self, name: str, folder: Path, grant: Grant | bool, python: str, needed: list[Rule]
    ) -> Access:
        """This also makes the plugin's folders, since a rule cannot name what does not exist."""
        data, private = self._home.data / name, self._home.private / name
        for place in (data, private):
            place.mkdir(mode=0o700, parents=True, exist_ok=True)
        bytecode = bytecode_folder("plugin", name, str(self.origins.get(name, self._home.path)))
        make_cache_folder(bytecode)
        own = [folder, data, private, bytecode]
        zone, zone_rules = system.time_zone(self.timezone)
        variables = {
            "HA_PLUGIN_DIR": str(folder),
            "HA_PLUGIN_RAWFILE_DIR": str(folder / "rawfile"),
            "HA_PLUGIN_WORK_DIR": str(folder / "work"),
            "HOMEAGENT_PYTHON": python,
            "HOMEAGENT_BYTECODE_DIR": str(bytecode),
            "TZ": zone,
            **self.common_variables,
            **self.variables.get(name, {}),
        }
        if grant is False or self.is_off:
            return Access(name, folder, None, system.all_variables(), variables)
        grant = Grant() if isinstance(grant, bool) else grant
        rules = [*self.system_rules, *self._granted(grant), *needed, *zone_rules]
        rules += [Rule(os.path.realpath(path), "write") for path in own]
        rules += [Rule(os.path.realpath(path), "read") for path in self.readable.get(name, ())]
        essential = [*(rule.path for rule in needed), os.path.realpath(folder)]
        rules, shortfall = fit_to_host(rules, essential, "plugins")
        if system.is_within(os.path.realpath(self._home.path), system.SHARED_MEMORY):
            shortfall = shortfall or _IN_SHARED_MEMORY
        variables |= {
            "HOME": str(private / "home"),
            "TMPDIR": str(private / "tmp"),
            "PATH": system.usable_path(rules),
        }
        usable = variables["PATH"].split(os.pathsep)
        closed = [each for each in os.get_exec_path() if each not in usable and os.path.isabs(each)]
        if closed := list(filter(os.path.isdir, closed)):
            variables[CLOSED_PATH] = os.pathsep.join(closed)
        inherited = system.inherited_variables(grant.env)
        return Access(name, folder, tuple(rules), inherited, variables, shortfall)

    async def clear_temporary_files(self, name: str) -> None:
        if os.path.lexists(folder := self._home.private / name / "tmp"):
            with suppress(OSError):
                await finished_in_thread(trees.remove, folder)

    def prepare(self, access: Access, grant: Grant | bool) -> None:
        """Just before a start: make its private folders, and report what will not be as asked."""
        name = access.plugin
        private = self._home.private / name
        for folder in (private / "home", private / "tmp"):
            with suppress(FileExistsError):
                folder.mkdir()
        if access.rules is None:
            return
        if access.shortfall and access.shortfall not in self._shortfalls:
            self._shortfalls.add(access.shortfall)
            self._journal.record("warning", "", access.shortfall)
        for path, _ in self._granted(grant if isinstance(grant, Grant) else Grant()):
            if not os.path.exists(path):
                problem = f"does not exist\nMake it, and restart {name}."
            elif is_on_9p(path) and not access.shortfall:
                problem = f"{ON_WINDOWS_DRIVE}\nMove it to Linux's own disk."
            else:
                continue
            self._journal.record(
                "warning", name, f"the sandbox cannot grant {path}, which {problem}"
            )

    def all_plugins_rules(self) -> list[Rule]:
        """The folders that hold every plugin's own folders, and those on their way in."""
        home = self._home
        writable = (home.plugins, home.scratch, home.data, home.private, cache.section("bytecode"))
        for folder in (*writable, home.packages):
            with suppress(OSError):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        rules = [Rule(os.path.realpath(folder), "write") for folder in writable]
        return [*rules, Rule(os.path.realpath(home.packages), "read")]

    @cached_property
    def system_rules(self) -> list[Rule]:
        return system.system_rules([os.path.realpath(p) for p in (self._home.path, cache_dir())])

    def _granted(self, grant: Grant) -> list[Rule]:
        rules = [Rule(os.path.realpath(path), "write") for path in self.allowed]
        rules += [Rule(self._resolve(path), "read") for path in grant.read if path]
        return rules + [Rule(self._resolve(path), "write") for path in grant.write if path]

    def _resolve(self, granted: str) -> str:
        """A plugin could make a granted folder of its own into a link to anywhere."""
        home = self._home
        path = home.path / os.path.expanduser(granted)
        real = os.path.realpath(path)
        for folder in Path(os.path.abspath(path)).parents:
            is_a_plugins = folder.parent in (home.plugins, home.data, home.private)
            if is_a_plugins and not system.is_within(real, os.path.realpath(folder)):
                raise StartError(
                    f"the sandbox will not grant {granted}: a link leads it out of {folder}",
                    hint=f"If you mean to grant {real}, name that in {home.config_file}.",
                )
        return real


def bytecode_folder(*owner: str) -> Path:
    """Whoever writes bytecode decides what runs, so no two owners share a folder."""
    return cache.section("bytecode") / hashlib.sha256(ascii(owner).encode()).hexdigest()[:32]


def make_cache_folder(folder: Path) -> None:
    with suppress(OSError):  # Without a cache, starting only takes longer.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        cache.mark_used(folder)
