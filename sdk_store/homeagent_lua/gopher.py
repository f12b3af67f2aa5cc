"""The parts of `gopher.lua` that are simpler in Python. Lua's strings are bytes."""

import logging
import math
import re
import time
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import tree_sitter_lua
from tree_sitter import Language, Node, Parser, Query, QueryCursor

from homeagent.wire.settings.text import go_number

_SOURCE = Path(__file__).with_suffix(".lua").read_bytes()
_LUA = Language(tree_sitter_lua.language())
_PLACES = Query(
    _LUA,
    """(binary_expression left: (_) @operand ".." right: (_) @operand)
    (for_numeric_clause start: (_) @bound end: (_) @bound step: (_)? @bound)
    (return_statement (expression_list . (function_call) @returned .))""",
)
# The parser is for later Luas, which reserve `global` and refuse unknown escapes.
_UNPARSED = re.compile(rb"""(\\[\\"'\r\n])|\\|\bg(?=lobal\b)""")
_PATTERN_PART = re.compile(rb"%b..|%.|\[(\^|(?!\^))((?:%.|[^%])(?:%.|[^]%])*)\]", re.DOTALL)
_SET_PART = re.compile(rb"((?:%.|[^%])(?:-+(?:%.|[^-]))+)|%.|.", re.DOTALL)
_ESCAPES = dict(zip('\a\b\f\n\r\t\v"\\', 'abfnrtv"\\', strict=True))
_STARTED = time.monotonic()

log = logging.getLogger(__name__)


def imitate(lua: Any) -> None:
    helpers = (number_text, to_number, change_case, pattern, format_one, rewrite, warn, elapsed)
    table = lua.table_from({helper.__name__.encode(): helper for helper in helpers})
    lua.execute(
        b"local source, python = ...; loadstring(source, '=gopher')(python)", _SOURCE, table
    )


@lru_cache
def warn(message: bytes) -> None:
    log.warning("%s", message.decode("utf-8", "replace"))


def elapsed() -> float:
    return time.monotonic() - _STARTED


def number_text(number: float) -> bytes:
    if not math.isfinite(number):
        return b"NaN" if math.isnan(number) else b"+Inf" if number > 0 else b"-Inf"
    is_whole = number == int(number) and -(2**63) <= number < 2**63
    return (str(int(number)) if is_whole else go_number(number)).encode()


def to_number(given: bytes, base: float | None) -> float | None:
    """Only a text with a point may have an exponent, and any other must fit 64 bits."""
    text = given.strip(b" \n\t").lower()
    if base is None and text.startswith(b"0x") and b"." not in text:
        text, base = text[2:], 16
    with suppress(ValueError):
        if b"." in text and text == text.strip():
            return number if math.isfinite(number := float(text)) else None
        radix = int(base or 10)
        if re.fullmatch(rb"[-+]?[0-9a-z]+", text):
            for digit in text.lstrip(b"+-"):
                int(chr(digit), radix)  # Python alone would take a prefix such as 0x.
            return float(whole) if -(2**63) <= (whole := int(text, radix)) < 2**63 else None
    return None


def change_case(text: bytes, to: bytes) -> bytes:
    change = str.upper if to == b"upper" else str.lower
    letters = text.decode("utf-8", "replace")
    return "".join(new if len(new := change(old)) == 1 else old for old in letters).encode()


@lru_cache
def pattern(given: bytes) -> bytes | None:
    """There, `%f` is a letter, and a range matches nothing unless both its ends are plain.

    None if it is malformed, which Lua 5.1 notices only when a match gets that far.
    """
    rest = _PATTERN_PART.sub(b"", given)
    depths = [0, *accumulate((char == ord("(")) - (char == ord(")")) for char in rest)]
    if b"[" in rest or min(depths) < 0 or depths[-1]:
        return None

    def set_part(part: re.Match[bytes]) -> bytes:
        if not part[1] or (len(part[1]) == 3 and b"%" not in part[1]):
            return b"%" + part[0] if part[0] in b"^]" else part[0]
        warn(b"%s matches nothing in the kernel's Lua, nor here; write - as %%-" % part[1])
        return b""

    def pattern_part(part: re.Match[bytes]) -> bytes:
        if part[0] == b"%f":
            warn(b"the kernel's Lua has no %f in patterns, and so neither has this one")
            return b"f"
        if not part[2]:
            return part[0]
        if members := _SET_PART.sub(set_part, part[2]):
            return b"[%s%s]" % (part[1], members)
        return b"." if part[1] else b"[^%z\1-\xff]"

    return _PATTERN_PART.sub(pattern_part, given)


def format_one(flags: bytes, letter: bytes, value: Any) -> tuple[bytes | None, bytes | None]:
    """One value of `string.format`, if it differs, and why not, if Go would print nonsense."""
    is_text = isinstance(value, bytes)
    if letter == b"u" or (is_text and letter not in b"sq" and flags + letter != b"%d"):
        return None, b"%%%s cannot show this; use %%d or %%f, and tonumber" % letter
    if letter in b"sq" or is_text:
        text = (value if is_text else number_text(value)).decode("utf-8", "surrogateescape")
        shown = _quoted(text) if letter == b"q" else f"{flags.decode()}s" % text
        if flags.startswith(b"%0"):
            shown = shown.lstrip(" ").rjust(len(shown), "0")
        return shown.encode("utf-8", "surrogateescape"), None
    if not math.isfinite(value):
        return (number_text(value), None) if letter in b"eEfgG" else (None, b"it is not finite")
    if flags + letter == b"%g":
        return go_number(value).encode(), None
    if letter == b"c" and 0 <= value < 0xD800:
        return chr(int(value)).encode(), None
    return (flags + letter) % int(value) if letter in b"xXo" and value < 0 else None, None


def _quoted(text: str) -> str:
    def escape(char: str) -> str:
        if char in _ESCAPES or char.isprintable():
            return f"\\{_ESCAPES[char]}" if char in _ESCAPES else char
        is_byte = char < "\x80" or "\udc80" <= char <= "\udcff"
        return f"\\x{ord(char) & 0xFF:02x}" if is_byte else f"\\u{ord(char):04x}"

    return '"' + "".join(map(escape, text)) + '"'


def rewrite(source: bytes, replaced: Any) -> bytes:
    """Have `..` spell numbers as `tostring` does, and `for` refuse strings. No line moves.

    A tail call of a `replaced` function is made an ordinary one, or its error would have no line.
    """
    tree = Parser(_LUA).parse(_UNPARSED.sub(lambda found: found[1] or b"_", source))
    if tree.root_node.has_error:
        return source
    places = QueryCursor(_PLACES).captures(tree.root_node)
    wrapped = [(node, b"_text") for node in places.get("operand", ()) if _may_be_number(node)]
    wrapped += [(node, b"_bound") for node in places.get("bound", ())]
    returned = places.get("returned", ())
    wrapped += [(call, b"_pass") for call in returned if replaced[_called_name(call)]]
    # Where two begin at one place, the outer comes first.
    edits = [(node.start_byte, -node.end_byte, b' ("").%s(' % name) for node, name in wrapped]
    edits += [(node.end_byte, -len(source) - 1, b")") for node, _ in wrapped]
    parts, done = [], 0
    for place, _, text in sorted(edits):
        parts += [source[done:place], text]
        done = place
    return b"".join([*parts, source[done:]])


def _may_be_number(node: Node) -> bool:
    return node.type not in ("string", "comment") and all(c.type != ".." for c in node.children)


def _called_name(call: Node) -> bytes:
    return re.split(rb"[.:]", call.children[0].text or b"")[-1]
