"""Split a command's text into words and options."""

import re
import shlex
from dataclasses import dataclass, field

FLAG_VALUE = "true"

# Far above any chat message. The time that shlex takes grows with the square of a word's length.
_LONGEST_TEXT = 100_000
_OPTION = re.compile(r"-([A-Za-z])|--([A-Za-z][A-Za-z0-9_-]*)(?:=(.*))?", re.DOTALL)
_DIGITS = dict(zip("一二三四五六七八九", range(1, 10), strict=True), 两=2)
_UNITS = {"十": 10, "百": 100, "千": 1000, "万": 10_000}


@dataclass
class ParsedArgs:
    raw: str
    tokens: list[str] = field(default_factory=list)
    options: dict[str, str] = field(default_factory=dict)

    @property
    def first(self) -> str:
        return self.get(0)

    @property
    def second(self) -> str:
        return self.get(1)

    def get(self, index: int, default: str = "") -> str:
        return self.tokens[index] if 0 <= index < len(self.tokens) else default

    def rest(self, start: int = 0) -> str:
        return " ".join(self.tokens[start:])

    def opt(self, key: str, default: str = "") -> str:
        return self.options.get(key, default)

    def has(self, key: str) -> bool:
        return key in self.options

    def __len__(self) -> int:
        return len(self.tokens)

    def __bool__(self) -> bool:
        return bool(self.raw.strip())


def tokenize(text: str, *, strict: bool = False) -> list[str]:
    """Split as a shell does. With a quote left open, split at whitespace unless `strict`."""
    if len(text) > _LONGEST_TEXT:
        raise ValueError(f"the arguments are over {_LONGEST_TEXT:,} characters")
    try:
        return shlex.split(text)
    except ValueError:
        if strict:
            raise
        return text.split()


def quote_token(value: str) -> str:
    """As one word for `tokenize`, quoted only if it has to be."""
    if not isinstance(value, str):
        raise TypeError("only a str can be quoted")
    return value if re.fullmatch(r"""[^\s'"\\]+""", value) else shlex.quote(value)


def parse(raw: str) -> ParsedArgs:
    parsed, awaiting = ParsedArgs(raw), ""
    words = iter(tokenize(raw))
    for word in words:
        if word == "--":
            parsed.tokens.extend(words)
        elif option := _OPTION.fullmatch(word):
            name, value = option[1] or option[2], option[3]
            parsed.options[name] = FLAG_VALUE if value is None else value
            awaiting = name if value is None else ""
        elif awaiting:
            parsed.options[awaiting], awaiting = word, ""
        else:
            parsed.tokens.append(word)
    return parsed


def parse_int(text: str, *, minimum: int | None = None, maximum: int | None = None) -> int | None:
    # Python refuses to convert much longer numbers.
    if not (isinstance(text, str) and re.fullmatch(r"[+-]?[0-9]{1,4000}", text)):
        return None
    value = int(text)
    is_outside = (minimum is not None and value < minimum) or (
        maximum is not None and value > maximum
    )
    return None if is_outside else value


def chinese_number(text: str) -> int | None:
    """As in speech, a last digit right after a unit counts in the next one: 一百二 is 120."""
    if not re.fullmatch("(?:[零〇十百千万]|[{0}](?![{0}零〇]))+".format("".join(_DIGITS)), text):
        return None
    total, digit, place = 0, 0, 1
    for char in text:
        if char in _UNITS:
            unit = _UNITS[char]
            total = (total + digit or 1) * unit if char == "万" else total + (digit or 1) * unit
            digit, place = 0, unit // 10
        elif char in _DIGITS:
            digit = _DIGITS[char]
        else:
            place = 1
    return total + digit * place
