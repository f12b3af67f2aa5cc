"""A set runs on without a member that fails to load, so a change to one is judged here."""

from collections.abc import Collection

from hmapdev.bundle.source import Source, is_broken
from hmapdev.runtime.errors import StartError
from hmapdev.runtime.supervise.slot import Slot


def must_load(slot: Slot, old: Source | None, new: Source | None) -> list[str]:
    """The modules of the members that are new or changed, and of those that work now."""
    unchanged = old.revisions if old else ()
    return [
        member.module
        for member in (new.members.values() if new else ())
        if member.requirement not in unchanged
        or (slot.live_process and not _is_broken(slot, member.module))
    ]


def require_loaded(slot: Slot, modules: Collection[str]) -> None:
    if slot.live_process and any(_is_broken(slot, module) for module in modules):
        raise StartError(slot.live_process.health.trouble)


def has_broken_upgrade(slot: Slot, old: Source | None, new: Source | None) -> bool:
    """For a start that comes later. Several may have joined by then, and one must not undo all."""
    before, after = (source.members if source else {} for source in (old, new))
    changed = (m for name, m in after.items() if before.get(name, m).version != m.version)
    return any(_is_broken(slot, member.module) for member in changed)


def _is_broken(slot: Slot, module: str) -> bool:
    return is_broken(module, slot.live_process.health.trouble if slot.live_process else "")
