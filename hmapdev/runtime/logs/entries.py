"""An entry is a line of a log, with those that go on from it, such as a traceback's."""

import re
from collections.abc import Callable
from typing import NamedTuple

from hmapdev.runtime.logs.files import LogLine, decode_lines
from hmapdev.runtime.logs.journal import LEVELS, without_colours

# How far an entry reaches each way, so that endless indented output is not one entry.
_REACH = 300
_SAME_MOMENT_SECONDS = 1
_SAME_WRITE_SECONDS = 0.05
_MESSAGE_LINES = 20
# What stands unindented in the middle of a traceback of Python, Lua or Go.
_INSIDE_TRACEBACK = re.compile(
    r"$|During handling of the above|The above exception was|stack traceback:"
    r"|goroutine \d+ \[|\[signal |created by \S+\.|(panic|[\w/-]+\.\S+)\(.*\)$"
)


class _Line(NamedTuple):
    time: float
    level: str
    plugin: str
    text: str
    # The SDK begins each line with its level. The runtime's notes on a plugin have none.
    had_level: bool


_NOTHING = _Line(0, "debug", "", "", had_level=False)


def entry_around(stored: list[bytes], index: int, end: int) -> tuple[int, LogLine | None]:
    """The entry that has this line and stops short of `end`, and the index of its first line."""
    decoded: dict[int, _Line] = {}

    def line(n: int) -> _Line:
        if n not in decoded:
            found = decode_lines([stored[n]]) if 0 <= n < len(stored) else []
            decoded[n] = _tidied(found[0]) if found else _NOTHING
        return decoded[n]

    if line(index) is _NOTHING:
        return index, None
    first, stop = index, index + 1
    while index - first < _REACH and _goes_on(line, first):
        first -= 1
    while stop < min(end, index + _REACH) and _goes_on(line, stop):
        stop += 1
    lines = list(map(line, range(first, stop)))
    level = max((each.level for each in lines), key=LEVELS.index)
    text = "\n".join(each.text for each in lines)
    return first, LogLine(lines[0].time, level, lines[0].plugin, text)


def _tidied(line: LogLine) -> _Line:
    """Up to 0.2.0, colours were stored."""
    text, label = without_colours(line.text), f"{line.level.upper()} "
    rest = text.removeprefix(label).rstrip()
    return _Line(line.time, line.level, line.plugin, rest, text.startswith(label))


def _goes_on(line: Callable[[int], _Line], n: int) -> bool:
    this, last = line(n), line(n - 1)
    # The runtime's own messages are stored whole.
    if not this.plugin or abs(this.time - last.time) > _SAME_MOMENT_SECONDS or "\n" in this.text:
        return False
    if this.text.startswith("Traceback "):
        # It belongs to the message that announces it, and not to the traceback before.
        is_alike = this.level == last.level and (last.had_level or not this.had_level)
        ends_another = _is_indented(line(n - 2)) or _is_in_message(line, n - 1)
        return not last.text or (is_alike and not ends_another)
    if _is_in_message(line, n):
        return True
    if _is_indented(this):
        return this.level == last.level
    if _is_indented(last) and this.level == last.level and this.level in ("warning", "error"):
        return True
    may_be_inside = last.level == "error" or not last.text or _is_indented(last)
    is_go = last.text.startswith("goroutine ") or not this.text
    return (may_be_inside or is_go) and bool(_INSIDE_TRACEBACK.match(this.text))


def _is_in_message(line: Callable[[int], _Line], n: int) -> bool:
    """Whether it is a later line of an exception's message. Only its time tells it from news."""
    this, following = line(n), line(n + 1)
    if following.text.startswith("Traceback ") and _is_written_with(this, following):
        return False
    for earlier in range(n - 1, n - _MESSAGE_LINES, -1):
        if not _is_written_with(this, line(earlier)):
            return False
        if _is_indented(line(earlier - 1)) and line(earlier).level == "error":
            # Without a label, a plugin's line is info, and the runtime's note is not.
            return this.level == ("error" if this.had_level else "info")
        if this.level != line(earlier).level:
            return False
    return False


def _is_written_with(one: _Line, other: _Line) -> bool:
    return one.had_level == other.had_level and abs(one.time - other.time) < _SAME_WRITE_SECONDS


def _is_indented(line: _Line) -> bool:
    return line.text[:1].isspace()
