"""Hand out blocks of a plugin's arena. The books are kept here, out of the plugin's reach."""

from bisect import bisect_left, bisect_right, insort

from homeagent.wire.references import HANDLES
from homeagent.wire.region import aligned


class Arena:
    """First fit, which keeps the touched pages few."""

    def __init__(self, offset: int, size: int) -> None:
        self.size = size
        self.used = 0
        self.blocks: dict[int, int] = {}
        self._starts: list[int] = []
        self._holes = [(offset, offset + size)]

    def allocate(self, length: int) -> int | None:
        """The offset of a new block, or None if there is no room."""
        if length <= 0 or len(self.blocks) >= HANDLES:
            return None
        size = aligned(length)
        for index, (start, end) in enumerate(self._holes):
            if start + size <= end:
                self._holes[index : index + 1] = [(start + size, end)] if start + size < end else []
                self.blocks[start] = length
                self.used += size
                insort(self._starts, start)
                return start
        return None

    def free(self, start: int) -> None:
        size = aligned(self.blocks.pop(start))
        self.used -= size
        del self._starts[bisect_left(self._starts, start)]
        holes, end = self._holes, start + size
        first = last = bisect_left(holes, (start, end))
        if first and holes[first - 1][1] == start:
            first -= 1
            start = holes[first][0]
        if last < len(holes) and holes[last][0] == end:
            end = holes[last][1]
            last += 1
        holes[first:last] = [(start, end)]

    def holds(self, offset: int, length: int) -> bool:
        """Whether the range lies wholly inside one live block."""
        index = bisect_right(self._starts, offset)
        if not index or length < 0:
            return False
        start = self._starts[index - 1]
        return offset + length <= start + self.blocks[start]
