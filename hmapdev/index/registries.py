"""Read the plugin lists of MaiBot and NoneBot, which offer source and not bundles."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct
from packaging.utils import canonicalize_name

from hmapdev.base.documents import parse_json
from hmapdev.base.errors import HmapError
from hmapdev.base.names import bundle_name
from hmapdev.base.network import is_local_url, is_url
from hmapdev.bundle.source import Member
from hmapdev.index.listing import VERSION, Listed, Release

KNOWN = {
    "MaiBot": "https://raw.githubusercontent.com/Mai-with-u/plugin-repo/main/plugin_details.json",
    "NoneBot": "https://registry.nonebot.dev/plugins.json",
}

# A longer one would push the descriptions of all other plugins off the screen.
_LONGEST_TITLE = 40
_ONEBOT = "nonebot.adapters.onebot.v11"
# NoneBot's registry gives the time of a release, which it tests at its next daily run.
_UNTIL_TESTED = timedelta(days=1)

# These go into requirements, a project's file and git's command line.
_Version = Annotated[str, Meta(pattern=rf"\A{VERSION.pattern}\Z")]
_Name = Annotated[str, Meta(pattern=r"(?a)\A\w[\w.-]{0,199}\Z")]
_Repository = Annotated[str, Meta(pattern=r"(?a)\Ahttps?://\w[\w.-]*(:\d+)?(/[\w.~%+-]*)+\Z")]


class Offer(NamedTuple):
    """A plugin in a git repository, or else one that can be a member of a set."""

    listed: Listed
    repository: str = ""
    member: Member | None = None

    @property
    def origin(self) -> str:
        return f"the Python package {self.member.package}" if self.member else self.repository


class _Tag(Struct):
    label: str


class _NoneBotEntry(Struct):
    project_link: _Name
    module_name: _Name
    version: _Version
    time: datetime
    valid: bool
    name: str = ""
    desc: str = ""
    author: str = ""
    tags: list[_Tag] = []
    supported_adapters: list[str] | None = None


class _Author(Struct):
    name: str = ""


class _Urls(Struct):
    repository: _Repository


class _MaiBotManifest(Struct):
    # Plugins of version 1 import MaiBot's own code.
    manifest_version: Literal[2]
    id: _Name
    version: _Version
    urls: _Urls
    name: str = ""
    description: str = ""
    author: _Author = msgspec.field(default_factory=_Author)


def is_registry(address: str) -> bool:
    """An index's address is that of its folder."""
    return address.lower().endswith(".json") and not os.path.isdir(address)


def parse_registry(data: bytes, address: str) -> dict[str, Offer]:
    """An entry that is malformed, or cannot run here, is left out."""
    document = parse_json(data, address)
    entries = [e for e in document if isinstance(e, dict)] if isinstance(document, list) else []
    if not any("manifest" in entry or "project_link" in entry for entry in entries):
        hint = "\n".join(f"{name}'s is {url}" for name, url in KNOWN.items())
        raise HmapError(f"{address} is not a registry of MaiBot or NoneBot", hint=hint)
    offers: dict[str, Offer] = {}
    for entry in entries:
        with suppress(msgspec.ValidationError, OverflowError):
            read = _maibot if "manifest" in entry else _nonebot
            for name, offer in read(entry.get("manifest", entry), address):
                offers.setdefault(name, offer)  # A later entry cannot take an earlier one's name.
    return offers


def _maibot(entry: object, address: str) -> Iterator[tuple[str, Offer]]:
    plugin = msgspec.convert(entry, _MaiBotManifest)
    repository = plugin.urls.repository
    if may_name(address, repository):
        about = plugin.name, plugin.description, plugin.author.name, plugin.id
        yield bundle_name(plugin.id), Offer(_listed(plugin.version, *about), repository)


def _nonebot(entry: object, address: str) -> Iterator[tuple[str, Offer]]:
    plugin = msgspec.convert(entry, _NoneBotEntry)
    if plugin.valid and _ONEBOT in (plugin.supported_adapters or [_ONEBOT]):
        name = canonicalize_name(plugin.project_link)
        as_of = f"{plugin.time.astimezone(UTC) + _UNTIL_TESTED:%Y-%m-%dT%H:%M:%SZ}"
        member = Member(name, plugin.module_name, plugin.version, address, as_of)
        tags = [plugin.project_link, plugin.module_name, *(tag.label for tag in plugin.tags)]
        about = plugin.name, plugin.desc, plugin.author, *tags
        yield name, Offer(_listed(plugin.version, *about), member=member)


def may_name(by: str, address: str) -> bool:
    """Whether a registry or a repository at `by` may send us to `address`."""
    is_here = is_local_url(by) if is_url(by) else by.startswith(("/", "file:"))
    if is_local_url(address):
        return is_here and is_url(address)
    return address.startswith("https://")


def _listed(version: str, title: str, description: str, author: str, *tags: str) -> Listed:
    release = Release(version, file="", size=0, sha256="")
    return Listed(
        [release], name_zh=title[:_LONGEST_TITLE], description=description, author=author, tags=tags
    )
