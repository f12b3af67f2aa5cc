"""What one plugin may reach, by itself or by asking the runtime."""

import json
import os
import re
import shutil
import stat
import sys
from pathlib import Path
from typing import BinaryIO, NamedTuple

from hmapdev.base.locations import is_noexec
from hmapdev.confinement.landlock import Rule
from hmapdev.confinement.system import is_within
from hmapdev.runtime.errors import CallError

# The variable that names the folders which were taken off the plugin's PATH.
CLOSED_PATH = "HOMEAGENT_CLOSED_PATH"

# What these hold depends on who opens them, so the runtime never does that for a plugin.
_NEVER_ON_BEHALF = ("/proc", "/sys", "/dev")
# As Python, Go, and C programs and Lua put it.
_DENIED = re.compile(
    r"""Permission denied: b?['"](/.*?)['"](?:$| ->|\n)"""
    r"""|(?<![^\s'"‘])(/[^:\n]*?)['"’]?: [Pp]ermission denied"""
)
_NOT_RUN = re.compile(r"failed to map segment|plugin\.bin: Permission denied")
_LONGEST_ERROR = 1024
# As Python, Go, shells and `env` put it.
_NO_PROGRAM = re.compile(
    r"""No such file or directory: b?'([\w.+-]+)'"""
    r"""|(?<![^\s'"‘])([\w.+-]+)['"’]?: (?:(?:command |executable file )?not found|No such file)"""
)
_UNSET = re.compile(r"KeyError: '(\w+)'")


class Access(NamedTuple):
    plugin: str
    folder: Path
    # None if the plugin is not confined.
    rules: tuple[Rule, ...] | None
    # The runtime's variables that it gets.
    inherited: dict[str, str]
    # The variables that differ from plugin to plugin, such as those that name its folders.
    own_variables: dict[str, str]
    # A warning, if this machine cannot hold the plugin to its rules.
    shortfall: str = ""

    def may_read(self, path: Path | str) -> bool:
        """Links are followed, and a relative path starts at the plugin's folder."""
        real = os.path.realpath(self.folder / path)
        return self.rules is None or self._may_hand_over(real)

    def open(self, path: Path | str) -> BinaryIO:
        """Open a regular file on the plugin's behalf, if it could have done so itself."""
        try:
            real = os.path.realpath(self.folder / path)
            self._require(real, path)
            # A pipe with no writer would otherwise hold up the loop.
            descriptor = os.open(real, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        except OSError as error:
            raise CallError(f"cannot read {path}: {error.strerror}") from None
        except ValueError:
            raise CallError(f"{path!r} is not a path") from None
        try:
            if sys.platform == "linux":
                # The plugin may have swapped a folder for a link since the first look.
                self._require(os.readlink(f"/proc/self/fd/{descriptor}"), path)
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                raise CallError(f"{path} is not a file")
        except BaseException:
            os.close(descriptor)
            raise
        return os.fdopen(descriptor, "rb")

    def hint_for(self, error: str) -> str:
        """The cure for this error, if the sandbox or the home's disk caused it."""
        error = error[-_LONGEST_ERROR:]
        if _NOT_RUN.search(error) and is_noexec(self.folder.parent):
            return (
                f"{self.folder.parent} is on a disk that is mounted noexec, where no program or "
                "native package can run. Keep the home on another, or mount this one with exec."
            )
        if self.rules is None:
            return ""
        if "ermission denied" in error and (found := _DENIED.search(error)):
            path = os.path.realpath((found[1] or found[2]).replace("\0", ""))
            if self._allows(path, "write") or is_within(path, "/proc"):
                return ""
            if not os.path.exists(path):
                return self._grant_hint("write", os.path.dirname(path))
            return self._grant_hint("write" if self._allows(path, "read") else "read", path)
        if CLOSED_PATH in self.own_variables and (found := _NO_PROGRAM.search(error)):
            return self._program_hint(found[1] or found[2])
        if found := _UNSET.search(error):
            name = found[1]
            if name in os.environ and name not in self.inherited | self.own_variables:
                return self._grant_hint("env", name)
        return ""

    def _program_hint(self, name: str) -> str:
        program = shutil.which(name, path=self.own_variables[CLOSED_PATH])
        if not program or shutil.which(name, path=self.own_variables["PATH"]):
            return ""
        folders = dict.fromkeys([os.path.dirname(program), _installed_in(program)])
        return self._grant_hint("read", *folders)

    def _allows(self, real: str, *permissions: str) -> bool:
        return any(
            rule.permission in permissions and is_within(real, rule.path)
            for rule in self.rules or ()
        )

    def _may_hand_over(self, real: str) -> bool:
        # A home may lie in /dev/shm, so it is the rule's own path that counts.
        return any(
            rule.permission in ("read", "write")
            and rule.path not in _NEVER_ON_BEHALF
            and is_within(real, rule.path)
            for rule in self.rules or ()
        )

    def _require(self, real: str, asked: Path | str) -> None:
        if self.rules is not None and not self._may_hand_over(real):
            raise CallError(
                f"{self.plugin} may not read {asked}", hint=self._grant_hint("read", real)
            )

    def _grant_hint(self, key: str, *items: str) -> str:
        grant = json.dumps({self.plugin: {key: items}}, ensure_ascii=False)
        option = "--no-sandbox" if key == "env" else "--allow PATH"
        return (
            f"The sandbox keeps {' and '.join(items)} from {self.plugin}. To grant it, put "
            f'"sandbox": {grant} in config.json, or give {option} to call, say or dev.'
        )


def _installed_in(program: str) -> str:
    """npm and pipx put a link on PATH, and the program needs the packages around its target."""
    real = Path(program).resolve()
    for folder in reversed(real.parents):
        if folder.name == "node_modules" or os.path.exists(folder / "pyvenv.cfg"):
            return str(folder)
    return str(real if Path.home().is_relative_to(real.parent) else real.parent)
