"""NoneBot plugins that are installed by name. They share one bundle, which each change rebuilds."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from pathlib import Path

from msgspec.structs import replace

from hmapdev.base.errors import HmapError
from hmapdev.base.names import bundle_name
from hmapdev.base.versions import version_order
from hmapdev.bundle.source import ConflictError, Known, Member, Source
from hmapdev.index.choosing import HeldBackError
from hmapdev.index.fetching import Index
from hmapdev.index.sources import Record, Sources, planned

SHARED = "nonebot"


class Sets:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources

    def install(self, member: Member, *, apart: bool) -> Record:
        name, own = member.package, bundle_name(member.package)
        self._sources.require_unsigned(name)
        if holder := self._sources.holder_of(name):
            if apart and holder == SHARED:
                raise HmapError(
                    f"{name} is in the set {SHARED}, and so are its data and settings",
                    hint=f"To start it afresh apart, first run: hmapdev plugins remove {name}",
                )
            present = self._sources.members(holder)[name].version
            if not member.pinned and version_order(member.version) < version_order(present):
                raise HmapError(
                    f"{name} {present} is installed, and the index offers only {member.version}",
                    hint=f"To go back to that: hmapdev install {name}=={member.version}",
                )
            return self._put(holder, member)
        # One that was apart before returns to its data.
        if apart or own in self._sources.host.plugins:
            return self._put(own, member)
        has_company = bool(self._sources.members(SHARED))
        try:
            return self._put(SHARED, member)
        except HmapError as error:
            is_refused = getattr(error, "status", None) == HTTPStatus.UNPROCESSABLE_ENTITY
            is_undone = has_company and not self._sources.holder_of(name)
            if not (is_undone and (is_refused or isinstance(error, ConflictError))):
                raise
            why = f"{name} cannot join the set {SHARED}, so it runs apart\n{error}"
        try:
            answer = self._put(own, member)
        except HmapError as error:
            error.hint += f"\nIt was tried apart, since it cannot join the set {SHARED}."
            raise
        return answer | {"warnings": [why, *answer.get("warnings", ())]}

    def upgrade(self, name: str, index: Index, *, is_named: bool) -> Record | None:
        holder = self._holder(name)
        present, offer = self._sources.members(holder)[name], index.offers.get(name)
        if not (offer and (newest := offer.member)):
            raise HeldBackError(f"{name} is no longer offered by {index.address}")
        if version_order(newest.version) <= version_order(present.version):
            return None
        hint = f"To upgrade it all the same: hmapdev plugins upgrade {name}"
        if present.pinned and not is_named:
            raise HeldBackError(f"{name} is pinned at {present.version}", hint=hint)
        left = [*self._sources.host.plugins[holder].declined]
        left += [present.previous.requirement] if present.previous else []
        if newest.requirement in left and not is_named:
            raise HeldBackError(f"{name} was rolled back from {newest.version}", hint=hint)
        self._sources.require_unsigned(name)
        return self._put(holder, newest)

    def remove(self, name: str) -> Record:
        holder = self._holder(name)
        if self._sources.dry_run:
            present = self._sources.members(holder)[name]
            return planned(name, present.version, "", present.index, "")
        if others := {
            key: each for key, each in self._sources.members(holder).items() if key != name
        }:
            self._sources.require_unsigned(holder)
            answer = self._rebuild(holder, others)
        else:
            answer = self._sources.remove(holder)
            self._sources.forget_host()
        removed = {"status": "removed", "name": name, "set": holder, "data_kept": True}
        return removed | {"warnings": answer.get("warnings", [])}

    def roll_back(self, name: str) -> Record:
        holder = self._holder(name)
        members, before = self._sources.members(holder), self._sources.host.plugins[holder].previous
        present = members[name]
        changed = before.revisions ^ Source(members=members).revisions if before else set()
        earlier = before.members.get(name) if before else None
        # If the set's last change was to this member alone, nothing need be built or downloaded.
        if earlier and changed == {present.requirement, earlier.requirement}:
            if self._sources.dry_run:
                return planned(name, present.version, earlier.version, earlier.index, "")
            answer = self._sources.roll_back(holder)
            self._sources.forget_host()
            return _as_member(answer, earlier, present)
        if not present.previous:
            raise HmapError(f"this home holds no earlier version of {name}")
        self._sources.require_unsigned(name)
        return self._put(holder, present.previous)

    def _holder(self, name: str) -> str:
        if holder := self._sources.holder_of(name):
            return holder
        raise HmapError(f"no set has a plugin {name!r}")

    def _put(self, holder: str, member: Member) -> Record:
        name, members = member.package, self._sources.members(holder)
        if not members:
            try:
                self._sources.require_own_name(holder, "")
            except HmapError as error:
                if holder == SHARED:
                    error.hint = f"The set needs that name. Install {name} with --apart."
                raise
        if present := members.get(name):
            is_same = present.version == member.version
            previous = present.previous if is_same else replace(present, previous=None)
            member = replace(member, previous=previous)
        notice = f"{name} {member.version} is unsigned code from the Python package of that name."
        if joins := holder == SHARED and not present:
            notice += (
                f"\nIt joins the set {SHARED}, whose plugins share a process, data, settings and "
                "grants, and are not confined from each other. --apart keeps it out."
            )
        if self._sources.dry_run:
            before = present.version if present else None
            record = planned(name, before, member.version, member.index, notice)
            return record | ({"joins": SHARED} if joins else {})
        self._sources.notify(notice)
        return _as_member(self._rebuild(holder, members | {name: member}, name), member, present)

    def _rebuild(self, holder: str, members: dict[str, Member], newcomer: str = "") -> Record:
        known = self._sources.host.plugins.get(holder) or Known("0")
        old = known.source if known.source and not known.is_removed else Source()
        source = Source(members=members, python=old.python, lock=old.lock, follows_ns=old.built_ns)
        number = int(known.version) if known.version.isdecimal() else 0
        version = str(number + (source.revisions != old.revisions))
        with self._sources.scratch() as scratch:
            _write_project(folder := scratch / "source", holder, version, members)
            built = self._sources.make(folder, source, scratch, newcomer)
            for name in (old.members.keys() - members.keys()).intersection(built.packages):
                built.warnings.append(f"{name} may still run, since another member depends on it")
            return self._sources.deliver(built)


def _write_project(folder: Path, name: str, version: str, members: Mapping[str, Member]) -> None:
    """These values are ASCII, which JSON and TOML write alike."""
    project = {
        "name": name,
        "version": version,
        "description": "NoneBot plugins" if name == SHARED else "A NoneBot plugin, kept apart",
        "dependencies": [each.requirement for each in members.values()],
    }
    lines = ["[project]", *(f"{key} = {json.dumps(value)}" for key, value in project.items())]
    lines += ["[tool.nonebot]", f"plugins = {json.dumps([m.module for m in members.values()])}"]
    folder.mkdir()
    (folder / "pyproject.toml").write_text("\n".join(lines), "utf-8")


def _as_member(answer: Record, new: Member, old: Member | None) -> Record:
    """The host's answer for a set, as it concerns one member."""
    action = "installed" if not old else "reinstalled"
    if old and old.version != new.version:
        is_later = version_order(new.version) > version_order(old.version)
        action = "upgraded" if is_later else "downgraded"
    own = {"name": new.package, "set": answer["name"], "version": new.version, "action": action}
    return answer | own | {"previous_version": old.version if old else None}
