"""Which index a name is taken from."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from packaging.utils import canonicalize_name

from hmapdev.base.errors import HmapError
from hmapdev.base.names import bundle_name
from hmapdev.index.fetching import Index


class Present(msgspec.Struct, frozen=True):
    """A plugin that the host has. The fields are keys of the host's list of plugins."""

    version: str = ""
    index: str = ""
    requires: dict[str, str] = {}
    pinned: bool = False
    rejected: str = ""
    source: dict[str, Any] | None = None
    """If it was built to be installed. For a member of a set, that is the set's."""

    @property
    def members(self) -> dict[str, Any]:
        return self.source["members"] if self.source else {}


class Lookup:
    def __init__(
        self,
        addresses: Sequence[str],
        records: Iterable[Mapping[str, Any]],
        only: str,
        *,
        may_switch: bool,
    ) -> None:
        self.installed = {record["name"]: msgspec.convert(record, Present) for record in records}
        for holder in list(self.installed.values()):
            for name, member in holder.members.items():
                self.installed[name] = msgspec.convert(member | {"source": holder.source}, Present)
        self.only = only
        self._addresses = addresses
        self._may_switch = may_switch
        self._indexes: dict[str, Index] = {}

    def offer_of(self, name: str) -> tuple[Index, str] | None:
        """The registry that offers it as source, and its name there."""
        with suppress(HmapError):  # Choosing a release reports it.
            name = self._as_listed(name)
            if name in (index := self.named_source(name)).offers:
                return index, name
        return None

    def _as_listed(self, name: str) -> str:
        """A package may be spelt in any way that pip takes, and a MaiBot id with its dots."""
        if name in self.installed:
            return name
        indexes = [self.index(each) for each in ([self.only] if self.only else self._addresses)]
        if any(name in index.plugins for index in indexes):
            return name
        spellings = canonicalize_name(name), bundle_name(name)
        return next((each for each in spellings for index in indexes if each in index.offers), name)

    def named_source(self, name: str) -> Index:
        bound = self.bound(name)
        if bound and self.only not in ("", bound) and not self._may_switch:
            raise HmapError(
                f"{name} came from the index {bound}, and stays bound to it",
                hint=f"To take it from {self.only} from now on, add --switch-index.",
            )
        source = self.installed[name].source if name in self.installed else None
        if source and source["address"] and not (bound or self._may_switch):
            raise HmapError(
                f"{name} came from {source['address']}, and stays bound to it",
                hint=f"Run `hmapdev plugins upgrade {name}`, or add --switch-index.",
            )
        address = self.only or bound
        return self.index(address) if address else self.only_source(name)

    def only_source(self, name: str) -> Index:
        """Whoever gets a name into another index must not get their code installed by that."""
        if not self._addresses:
            raise HmapError(
                f"{name} is not a file, and this home has no index to look for it in",
                hint="Add one with `hmapdev index add URL`, or give --index URL.",
            )
        try:
            having = [each for each in self._addresses if name in self.index(each).plugins]
        except HmapError as error:
            choose = f"That index may have {name}. To take it from another, give --index URL."
            raise HmapError(error.message, hint=f"{error.hint}\n{choose}".strip()) from None
        if not having:
            hint = f"Try: hmapdev search {name}"
            if any(self.index(each).offers for each in self._addresses):
                hint += "\nA registry's plugins that are broken, or cannot run here, are left out."
            raise HmapError(f"no index has a plugin {name!r}", hint=hint)
        if len(having) > 1:
            raise HmapError(
                f"{name} is in several indexes: {', '.join(having)}",
                hint=f"Choose one: hmapdev install {name} --index {having[0]}",
            )
        return self.index(having[0])

    def bound(self, name: str) -> str:
        return self.installed[name].index if name in self.installed else ""

    def index(self, address: str) -> Index:
        return self._indexes.setdefault(address, Index(address))
