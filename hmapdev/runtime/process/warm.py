"""Warm parents: processes that have imported what plugins share, and fork them.

Rights can only shrink across a fork, so a parent is assigned those of all the plugins that it may
serve, and each child gives up the rest. When a plugin needs more than its parent has, such as a
folder that an upgrade replaced, a new parent takes over. The old one stays until its children end.
"""

import asyncio
import json
import os
import socket
import sys
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from hmapdev.runtime.process import landlock, system
from hmapdev.runtime.process.access import Access
from hmapdev.runtime.process.child import Child
from hmapdev.runtime.process.landlock import Rule
from hmapdev.runtime.process.pipes import PipeReader
from hmapdev.runtime.process.tree import ProcessTree
from homeagent.wire.frames import Json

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


class Surroundings(NamedTuple):
    """What is fixed when a process starts."""

    interpreter: tuple[str, ...]
    is_confined: bool
    variables: frozenset[tuple[str, str]]

    @classmethod
    def of(cls, interpreter: tuple[str, ...], access: Access) -> "Surroundings":
        return cls(interpreter, access.rules is not None, frozenset(access.inherited.items()))


def can_fork() -> bool:
    return sys.platform == "linux" and not os.environ.get(COLD_VARIABLE)


def _identified(rules: Iterable[Rule] | None) -> set[tuple[object, str]]:
    return {(system.file_identity(path), permission) for path, permission in rules or ()}


class WarmParent:
    """Until it is assigned it runs only the forker, and imports only Python's own modules."""

    def __init__(self, surroundings: Surroundings) -> None:
        self.surroundings = surroundings
        self._held: set[tuple[object, str]] = set()
        self._requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._requests.setblocking(False)
        command, environment = [*surroundings.interpreter, _FORKER], dict(surroundings.variables)
        # It drops its capabilities now, and its rights over files when it is assigned.
        rules = [Rule("/", "write")] if surroundings.is_confined else None
        try:
            self.process = Child(command, Path("/"), environment, [theirs.detach()], rules)
        except OSError:
            self._requests.close()
            raise
        # If an import fails, the plugin starts by itself and prints the same error.
        outputs = (self.process.stdout, self.process.stderr)
        self._readers = [PipeReader(pipe, lambda data: True) for pipe in outputs]
        self.process.exited.add_done_callback(self._clear_up)

    def assign(self, preload: Preload, bytecode: Path, rules: Collection[Rule] | None) -> None:
        """Have it give up all rights but these, and then import `preload`."""
        self._held = _identified(rules)
        code = {"sdk": preload.sdk, "libraries": preload.libraries, "module": preload.module}
        self._send(code | {"bytecode": str(bytecode)}, [], rules)

    def can_serve(self, rules: Iterable[Rule]) -> bool:
        if self._requests.fileno() < 0:
            return False
        return all(map(self._has_right_to, rules))

    def _has_right_to(self, rule: Rule) -> bool:
        """A folder keeps its rules when it is moved."""
        for identity in map(system.file_identity, system.lineage(rule.path)):
            if (identity, rule.permission) in self._held or (identity, "write") in self._held:
                return True
        return False

    def fork(
        self, script: str, access: Access, descriptors: Sequence[int], tree: ProcessTree
    ) -> socket.socket | None:
        request = {
            "script": script,
            "folder": str(access.folder),
            "variables": access.own_variables,
            "group": tree.group,
            "mark": tree.token,
        }
        reports, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            if self._send(request, [theirs.fileno(), *descriptors], access.rules):
                return reports
        reports.close()
        return None

    def _send(self, request: Json, descriptors: list[int], rules: Iterable[Rule] | None) -> bool:
        try:
            with ExitStack() as stack:
                if rules is not None and landlock.version():
                    descriptors = [*descriptors, landlock.make_ruleset(rules)]
                    stack.callback(os.close, descriptors[-1])
                socket.send_fds(self._requests, [json.dumps(request).encode()], descriptors)
        except OSError:
            self.retire()
            return False
        return True

    def retire(self) -> None:
        """Take no more requests, and end after the last child does."""
        self._requests.close()

    def _clear_up(self, _: asyncio.Future[int | None]) -> None:
        self.retire()
        os.close(self.process.stdin)
        for reader in self._readers:
            reader.close()
