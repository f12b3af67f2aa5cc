"""How a plugin names a block of the arena: by its offset on one wire, by a handle on the other."""

from homeagent.wire.frames import Json
from homeagent.wire.references import HANDLES, HandleTable


class Offsets:
    def assign(self, start: int, length: int) -> Json:
        return {"offset": start, "length": length, "generation": 0, "flags": 0}

    def retire(self, start: int) -> None:
        pass

    def locate(self, ref: Json) -> int | None:
        """Where a reference that came from the plugin points, if anywhere."""
        return None if ref.get("generation") else ref.get("offset", 0)


class Handles:
    """The plugin can write to the table, so it is never read back."""

    def __init__(self, table: HandleTable) -> None:
        self._table = table
        self._unused = list(reversed(range(HANDLES)))
        self._blocks: dict[int, tuple[int, int]] = {}
        self._handles: dict[int, int] = {}

    def assign(self, start: int, length: int) -> Json:
        handle = self._unused.pop()
        self._blocks[handle], self._handles[start] = (start, length), handle
        self._table.place(handle, start, length)
        return {"handle": handle, "inner_offset": 0, "length": length, "flags": 0}

    def retire(self, start: int) -> None:
        handle = self._handles.pop(start)
        del self._blocks[handle]
        self._table.clear(handle)
        self._unused.append(handle)

    def locate(self, ref: Json) -> int | None:
        start, length = self._blocks.get(ref.get("handle", 0), (0, 0))
        inner: int = ref.get("inner_offset", 0)
        return start + inner if 0 <= inner <= length - ref.get("length", 0) and start else None
