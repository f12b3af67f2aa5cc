"""Decide which warm parents there are, and which of them forks a plugin.

A parent that runs a bundle's code has only the rights of the plugins that it was made for. So it
cannot serve later ones, and is worth making only for several that start together. A parent whose
code is all hmapdev's own can be ready for plugins yet to come.
"""

import asyncio
import filecmp
import os
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from hmapdev.base.locations import shipped
from hmapdev.runtime.process.access import Access
from hmapdev.runtime.process.child import Child
from hmapdev.runtime.process.landlock import Rule
from hmapdev.runtime.process.sandbox import Sandbox, bytecode_folder, make_cache_folder
from hmapdev.runtime.process.warm import Preload, Surroundings, WarmParent


class _Kin(NamedTuple):
    """Plugins share a parent only if they would import the same code in the same surroundings."""

    preload: Preload
    surroundings: Surroundings

    @classmethod
    def of(cls, preload: Preload, access: Access) -> "_Kin":
        return cls(preload, Surroundings.of(preload.interpreter, access))

    def without_packages(self) -> "_Kin":
        return self._replace(preload=self.preload._replace(libraries=""))

    @property
    def is_our_own(self) -> bool:
        return not self.preload.libraries and _is_our_own(self.preload.sdk)


class Parents:
    def __init__(self, sandbox: Sandbox, *, is_brief: bool) -> None:
        """In a brief run even a lone plugin gets a parent for its packages. That costs memory, but
        finds the bytecode of every other project that has them.
        """
        self._is_brief = is_brief
        self._sandbox = sandbox
        self._serving: dict[_Kin, WarmParent] = {}
        # Those too that take no more requests, but still have children.
        self._living: set[Child] = set()

    def prepare(self, plugins: Iterable[tuple[Preload, Access]]) -> None:
        """Start the parents of plugins that are about to start together."""
        families: defaultdict[_Kin, list[Access]] = defaultdict(list)
        for preload, access in plugins:
            families[_Kin.of(preload, access)].append(access)
        for kin, members in list(families.items()):
            if kin.preload.libraries and len(members) == 1:
                families[kin.without_packages()] += families.pop(kin)
        for kin, members in families.items():
            rules = {rule for access in members for rule in access.rules or ()}
            if (len(members) > 1 or kin.is_our_own) and not self._able(kin, rules):
                self._start(kin, rules)

    def find(self, preload: Preload, access: Access) -> WarmParent | None:
        kin, rules = _Kin.of(preload, access), set(access.rules or ())
        bare = kin.without_packages()
        if parent := self._able(kin, rules) or self._able(bare, rules):
            return parent
        if self._is_brief and preload.libraries and kin not in self._serving:
            return self._start(kin, rules)
        return self._start(bare, rules) if bare.is_our_own else None

    async def close(self) -> None:
        for parent in self._living:
            parent.kill()
        await asyncio.gather(*(parent.exited for parent in self._living))

    def _able(self, kin: _Kin, rules: set[Rule]) -> WarmParent | None:
        parent = self._serving.get(kin)
        return parent if parent and parent.can_serve(rules) else None

    def _start(self, kin: _Kin, rules: set[Rule]) -> WarmParent:
        if earlier := self._serving.get(kin):
            earlier.retire()
        preload = kin.preload
        # Only code with this digest ever writes here, so every home can trust what it finds.
        code = [Path(place).name for place in (Path(preload.sdk).parent, preload.libraries)]
        bytecode = bytecode_folder("warm parent", *code, preload.module)
        make_cache_folder(bytecode)
        rules = rules | {Rule(os.path.realpath(bytecode), "write")}
        if kin.is_our_own:
            rules.update(self._sandbox.all_plugins_rules())
        parent = self._kept(WarmParent(kin.surroundings))
        parent.assign(preload, bytecode, rules if kin.surroundings.is_confined else None)
        self._serving[kin] = parent
        return parent

    def _kept(self, parent: WarmParent) -> WarmParent:
        self._living.add(parent.process)
        parent.process.exited.add_done_callback(lambda _: self._living.remove(parent.process))
        return parent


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
