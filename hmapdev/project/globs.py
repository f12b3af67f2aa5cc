"""Match paths against the lines of an ignore file, as git does.

No pattern takes more than polynomial time, and a path is tried only against the few patterns that
share three letters with it, so a file of thousands of lines costs about as much as a short one.
"""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import groupby

# An escaped character, a class, a run of stars, or any one character.
_TOKEN = r"(?s)\\.|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^\]\\])*+\]|\*+|."
_CLASS_ITEM = r"(?s)\[:(\w+):\]|\\?(.)(?:-\\?(.))?"
_NAMED_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
_WILDCARD = re.compile(r"[*?\\]|\[.*")
_NOTHING = "(?!)"
_KEY_LENGTH = 3
_TOO_FEW_TO_INDEX = 24


class Pattern:
    """One line. It matches a path itself: what lies below that is the walk's concern."""

    def __init__(self, line: str) -> None:
        self.ignores = not line.startswith("!")
        self.only_folders = line.endswith("/")
        self.glob = line.removeprefix("!").removesuffix("/")
        self.literal = max(_WILDCARD.split(self.glob), key=len).strip("/")
        """Text that every matching path contains."""

    @property
    def is_broad(self) -> bool:
        """Whether it starts with a wildcard, and so singles out no place."""
        return self.glob.lstrip("/").startswith(("*", "?", "["))

    def matches(self, path: str, is_folder: bool) -> bool:
        if self.only_folders and not is_folder:
            return False
        return self._regex.fullmatch(f"{path}/") is not None

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        glob = self.glob.removeprefix("/") if "/" in self.glob else f"**/{self.glob}"
        return re.compile(_translate_path(glob), re.DOTALL)


class Rules:
    """One ignore file. A name is seen from its folder: `above` is added, or `below` is cut."""

    def __init__(
        self, lines: Iterable[str], *, above: str = "", below: str = "", fold_case: bool = False
    ) -> None:
        self._above, self._cut, self._fold_case = above, len(below), fold_case
        self._patterns = [Pattern(line.lower() if fold_case else line) for line in lines]
        self._by_key: dict[str, list[int]] = {}
        self._keyless: list[int] = []
        for number, pattern in enumerate(self._patterns):
            if len(self._patterns) > _TOO_FEW_TO_INDEX and (keys := _keys_of(pattern.literal)):
                rarest = min(keys, key=lambda key: len(self._by_key.get(key, ())))
                self._by_key.setdefault(rarest, []).append(number)
            else:
                self._keyless.append(number)

    def match(self, name: str, is_folder: bool) -> Pattern | None:
        """The last pattern that matches, which is the one that decides."""
        path = self._above + name[self._cut :]
        if self._fold_case:
            path = path.lower()
        candidates = self._keyless
        if self._by_key:
            for key in self._by_key.keys() & _keys_of(path):
                candidates = sorted(candidates + self._by_key[key])
        for number in reversed(candidates):
            pattern = self._patterns[number]
            if pattern.literal in path and pattern.matches(path, is_folder):
                return pattern
        return None


def first_match(chain: Iterable[Rules], name: str, is_folder: bool) -> Pattern | None:
    """The deciding pattern of the first file that has one."""
    for rules in chain:
        if pattern := rules.match(name, is_folder):
            return pattern
    return None


def _keys_of(text: str) -> list[str]:
    return [text[start : start + _KEY_LENGTH] for start in range(len(text) - _KEY_LENGTH + 1)]


def _translate_path(glob: str) -> str:
    """A regex for a path with a slash after it."""
    parts: list[list[str]] = [[]]
    for token in re.findall(_TOKEN, glob):
        if token in ("/", "\\/"):
            parts.append([])
        else:
            parts[-1].append(token)
    if _is_any_depth(parts[-1]):
        parts.append(["*"])  # `a/**` is all that is inside, without the folder itself.
    runs = [""]
    for is_any_depth, group in groupby(parts, _is_any_depth):
        if is_any_depth:
            runs.append("")
        else:
            runs[-1] = "".join(f"{_translate_part(part)}/" for part in group)
    return _join_runs(runs, "(?:[^/]+/)")


def _is_any_depth(part: list[str]) -> bool:
    return len(part) == 1 and part[0].startswith("**")


def _translate_part(tokens: list[str]) -> str:
    runs = [""]
    for token in tokens:
        if token.startswith("*"):
            runs.append("")
        else:
            runs[-1] += _translate_character(token)
    return _join_runs(runs, "[^/]")


def _join_runs(runs: list[str], filler: str) -> str:
    """The runs in order, with any number of `filler` between them.

    The earliest place for a middle run is always the best one, so an atomic group keeps it there.
    """
    if len(runs) == 1:
        return runs[0]
    first, *middle, last = runs
    return first + "".join(f"(?>{filler}*?{run})" for run in middle) + f"{filler}*{last}"


def _translate_character(token: str) -> str:
    if token in ("[", "\\"):
        return _NOTHING  # To git, an unclosed class or a last backslash spoils the pattern.
    if token == "?":
        return "[^/]"
    if token.startswith("["):
        return _translate_class(token[1:-1])
    return re.escape(token[-1])


def _translate_class(body: str) -> str:
    is_negated = body.startswith(("!", "^"))
    members = ""
    for name, low, high in re.findall(_CLASS_ITEM, body[1:] if is_negated else body):
        if name and name not in _NAMED_CLASSES:
            return _NOTHING
        if name:
            members += _NAMED_CLASSES[name]
        else:
            members += f"{re.escape(low)}-{re.escape(max(low, high))}"
    return f"(?!/)[{'^' if is_negated else ''}{members}]"
