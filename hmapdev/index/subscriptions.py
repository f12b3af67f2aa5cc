"""`indexes.json` of a home: the indexes that it uses."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from hmapdev.base.errors import HmapError
from hmapdev.base.files import locked, write_atomic
from hmapdev.base.validation import parse_record
from hmapdev.bundle.source import Source
from hmapdev.index.fetching import Index, index_address

FORMAT = 1


class Origin(msgspec.Struct):
    index: str
    signer: str
    pinned: str = ""
    source: Source | None = None


class _Document(msgspec.Struct):
    format: int = FORMAT
    indexes: list[str] = []
    kernels: dict[str, dict[str, Origin]] = {}
    """By a kernel's URL and a plugin's name, since a kernel does not remember these itself."""


class Subscriptions:
    def __init__(self, home: Path) -> None:
        self._path = home / "indexes.json"

    def addresses(self) -> list[str]:
        return self._read().indexes

    def add(self, text: str) -> Index:
        """It is read first, so that a wrong address is refused now and not at each search."""
        index = Index(index_address(text))
        _ = index.plugins
        with self._editing() as document:
            if index.address not in document.indexes:
                document.indexes.append(index.address)
        return index

    def remove(self, text: str) -> str:
        address = index_address(text)
        with self._editing() as document:
            if address not in document.indexes:
                hint = f"It uses: {', '.join(document.indexes) or 'none'}"
                raise HmapError(f"this home does not use the index {address}", hint=hint)
            document.indexes.remove(address)
        return address

    def origins(self, kernel: str) -> dict[str, Origin]:
        return self._read().kernels.get(kernel, {})

    def set_origin(self, kernel: str, name: str, origin: Origin) -> None:
        with self._editing() as document:
            document.kernels.setdefault(kernel, {})[name] = origin

    def _read(self) -> _Document:
        if not self._path.exists():
            return _Document()
        return parse_record(self._path.read_bytes(), self._path, FORMAT, _Document)

    @contextmanager
    def _editing(self) -> Iterator[_Document]:
        # A running runtime holds the lock of the home itself.
        lock = self._path.with_name(".work")
        lock.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.mkdir(exist_ok=True)
        with locked(lock):
            yield (document := self._read())
            write_atomic(self._path, msgspec.json.format(msgspec.json.encode(document)) + b"\n")
