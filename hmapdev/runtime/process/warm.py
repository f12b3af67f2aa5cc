"""Warm parents: processes that have imported what plugins share, and fork them.

Rights can only shrink across a fork, so a parent has those of all the plugins that it may serve,
and each child gives up the rest.
"""

import asyncio
import json
import os
import socket
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from hmapdev.confinement import landlock, system
from hmapdev.confinement.landlock import Rule
from hmapdev.runtime.process.child import Child
from hmapdev.runtime.process.pipes import PipeReader
from hmapdev.runtime.sandbox.access import Access

COLD_VARIABLE = "HMAPDEV_COLD_START"
# What a bundle's `plugin.bin` gives its interpreter.
BUNDLE_OPTIONS = ("-I", "-S", "-X", "utf8")
# The Lua adapter needs hmapdev's own packages.
LUA_OPTIONS = ("-I", "-X", "utf8")

_FORKER = os.path.realpath(Path(__file__).with_name("forker.py"))


class Preload(NamedTuple):
    """What a plugin imports before any code of its own, and so can be imported for it."""

    interpreter: tuple[str, ...]
    sdk: str
    # The folder that holds the package folders, if the adapter has packages to preload.
    libraries: str
    module: str
    # The home's item that holds the interpreter, if that came in a bundle.
    carried: str = ""


def can_fork() -> bool:
    return sys.platform == "linux" and not os.environ.get(COLD_VARIABLE)


class WarmParent:
    def __init__(
        self,
        preload: Preload,
        bytecode: Path,
        variables: Mapping[str, str],
        rules: Sequence[Rule] | None,
    ) -> None:
        self._held = {(system.file_identity(path), permission) for path, permission in rules or ()}
        self._requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._requests.setblocking(False)
        command = [*preload.interpreter, _FORKER, preload.module, preload.sdk, preload.libraries]
        environment = {**variables, "HOMEAGENT_BYTECODE_DIR": str(bytecode)}
        rules = None if rules is None else [*rules, Rule(_FORKER, "read")]
        try:
            self.process = Child(command, Path("/"), environment, [theirs.detach()], rules)
        except OSError:
            self._requests.close()
            raise
        # If an import fails, the plugin starts by itself and prints the same error.
        outputs = (self.process.stdout, self.process.stderr)
        self._readers = [PipeReader(pipe, lambda data: True) for pipe in outputs]
        self.process.exited.add_done_callback(self._clear_up)

    @property
    def is_open(self) -> bool:
        return self._requests.fileno() >= 0

    def lacks(self, rules: Iterable[Rule]) -> list[Rule]:
        return [rule for rule in rules if not self._has_right_to(rule)]

    def _has_right_to(self, rule: Rule) -> bool:
        """A folder keeps its rules when it is moved."""
        for identity in map(system.file_identity, system.lineage(rule.path)):
            if (identity, rule.permission) in self._held or (identity, "write") in self._held:
                return True
        return False

    def fork(
        self, script: str, access: Access, descriptors: Sequence[int], group: int
    ) -> socket.socket | None:
        request = {
            "script": script,
            "folder": str(access.folder),
            "variables": access.own_variables,
            "group": group,
        }
        reports, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        try:
            with theirs, ExitStack() as stack:
                sent = [theirs.fileno(), *descriptors]
                if access.rules is not None and landlock.version():
                    sent.append(landlock.make_ruleset(access.rules))
                    stack.callback(os.close, sent[-1])
                socket.send_fds(self._requests, [json.dumps(request).encode()], sent)
        except OSError:
            reports.close()
            # It takes no more requests, and ends after its last child.
            self._requests.close()
            return None
        return reports

    def _clear_up(self, _: asyncio.Future[int | None]) -> None:
        self._requests.close()
        os.close(self.process.stdin)
        for reader in self._readers:
            reader.close()
