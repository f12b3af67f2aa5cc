"""Decide which warm parents there are, and which of them forks a plugin.

A parent has the rights of the plugins that it was started for, and room for later ones: every
plugin's folders if its code is all hmapdev's own, and otherwise a reserve.
"""

import asyncio
import filecmp
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from hmapdev.base.locations import shipped
from hmapdev.confinement.landlock import Rule
from hmapdev.runtime.process.warm import Preload, WarmParent
from hmapdev.runtime.sandbox.access import Access
from hmapdev.runtime.sandbox.policy import Sandbox, bytecode_folder, make_cache_folder
from hmapdev.runtime.sandbox.reserve import Reserve

# How many new plugins a reserve has room for. Each has three folders in the home.
LATER_PLUGINS = 24


class _Key(NamedTuple):
    """Plugins share a parent only if they would import the same code in the same surroundings."""

    preload: Preload
    is_confined: bool
    variables: frozenset[tuple[str, str]]

    def without_packages(self) -> "_Key":
        return self._replace(preload=self.preload._replace(libraries=""))


class _Parent(NamedTuple):
    key: _Key
    warm: WarmParent
    in_home: Reserve
    in_cache: Reserve


class Parents:
    def __init__(self, sandbox: Sandbox, scratch: Path) -> None:
        self._sandbox = sandbox
        self._scratch = scratch
        self._living: list[_Parent] = []
        self._users: defaultdict[_Key, set[str]] = defaultdict(set)

    def prepare(self, plugins: Iterable[tuple[Preload, Access]]) -> None:
        """Start the parents of plugins that are about to start together."""
        asked = [(self._note_user(preload, access), access) for preload, access in plugins]
        groups: defaultdict[_Key, set[Rule]] = defaultdict(set)
        for key, access in asked:
            groups[self._chosen(key)].update(access.rules or ())
        for key, rules in groups.items():
            self._serving(key, rules)

    def find(self, preload: Preload, access: Access) -> WarmParent:
        key = self._chosen(self._note_user(preload, access))
        return self._serving(key, set(access.rules or ()))

    def make_room(self, preload: Preload, access: Access, new: Iterable[Path]) -> None:
        """Have a parent ready for a plugin whose folder is yet to be moved into place.

        `new` are those of its other folders that have only just been made.
        """
        key = self._chosen(self._note_user(preload, access))
        code = access.folder.resolve()
        bytecode = Path(access.own_variables["HOMEAGENT_BYTECODE_DIR"]).resolve()
        replaceable = {code, bytecode, *(folder.resolve() for folder in new)}
        for parent in self._open(key):
            lacking = {Path(rule.path) for rule in parent.warm.lacks(access.rules or ())}
            if lacking <= replaceable and len(lacking - {bytecode}) <= len(parent.in_home):
                # These hold nothing of value, so a failure costs only another parent.
                for folder in lacking - {code}:
                    with suppress(OSError, IndexError):
                        (parent.in_cache if folder == bytecode else parent.in_home).replace(folder)
                if code in lacking:
                    parent.in_home.replace(code)
                break
        self._serving(key, set(access.rules or ()))

    async def close(self) -> None:
        processes = [parent.warm.process for parent in self._living]
        for process in processes:
            process.kill()
        await asyncio.gather(*(process.exited for process in processes))

    def _note_user(self, preload: Preload, access: Access) -> _Key:
        key = _Key(preload, access.rules is not None, frozenset(access.inherited.items()))
        self._users[key].add(access.plugin)
        return key

    def _chosen(self, key: _Key) -> _Key:
        """Packages that only one plugin has are not worth a further parent."""
        bare = key.without_packages()
        first = next(other for other in self._users if other.without_packages() == bare)
        return key if key == first or len(self._users[key]) > 1 else bare

    def _open(self, key: _Key) -> list[_Parent]:
        return [parent for parent in self._living if parent.key == key and parent.warm.is_open]

    def _serving(self, key: _Key, rules: set[Rule]) -> WarmParent:
        able = (parent.warm for parent in self._open(key) if not parent.warm.lacks(rules))
        return next(able, None) or self._start(key, rules)

    def _start(self, key: _Key, rules: set[Rule]) -> WarmParent:
        preload = key.preload
        # Only code with this digest ever writes here, so every home can trust what it finds.
        code = [Path(place).name for place in (Path(preload.sdk).parent, preload.libraries)]
        bytecode = bytecode_folder("warm parent", *code, preload.carried, preload.module)
        make_cache_folder(bytecode)
        is_trusted = not (preload.libraries or preload.carried) and _is_our_own(preload.sdk)
        room = 0 if is_trusted or not key.is_confined else LATER_PLUGINS
        in_home, in_cache = Reserve(self._scratch, 3 * room), Reserve(bytecode.parent, room)
        later = self._sandbox.all_plugins_rules() if is_trusted else in_home.rules + in_cache.rules
        rights = [*rules, *later, Rule(os.path.realpath(bytecode), "write")]
        warm = WarmParent(
            preload, bytecode, dict(key.variables), rights if key.is_confined else None
        )
        self._living.append(parent := _Parent(key, warm, in_home, in_cache))
        warm.process.exited.add_done_callback(lambda _: self._bury(parent))
        return warm

    def _bury(self, parent: _Parent) -> None:
        self._living.remove(parent)
        parent.in_home.close()
        parent.in_cache.close()


@cache
def _is_our_own(sdk: str) -> bool:
    """Whether each file of this SDK is the one that came with hmapdev."""
    ours = os.path.realpath(shipped("sdk_store"))
    if sdk == ours:
        return True
    paths = [os.path.join(top, name) for top, _, names in os.walk(sdk) for name in names]
    names = [path.removeprefix(f"{sdk}/") for path in paths]
    same, _, _ = filecmp.cmpfiles(sdk, ours, names, shallow=False)
    return len(same) == len(names)
