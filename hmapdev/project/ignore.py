"""Which names stay out of a bundle: by default, and by a project's ignore files."""

import re
from pathlib import Path

from hmapdev.base.errors import HmapError
from hmapdev.base.text import decode_loosely

GITIGNORE, HMAPIGNORE = ".gitignore", ".hmapignore"

VERSION_CONTROL = frozenset({".git", ".hg", ".svn", ".bzr", ".jj"})
_LITTER = frozenset(
    {
        *(GITIGNORE, HMAPIGNORE, ".gitkeep"),
        *(".gitattributes", ".gitmodules", ".DS_Store", "__MACOSX", "Thumbs.db", "desktop.ini"),
        *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"),
    }
)
_LITTER_ENDINGS = (".pyc", ".pyo", ".swp", ".swo", "~")
_TOOLING = frozenset(
    {
        *(".github", ".gitlab-ci.yml", ".idea", ".vscode", ".tox", ".nox", ".cache", ".coverage"),
        *(".venv", "venv", "node_modules", "tests", "conftest.py", "SHA256SUMS"),
    }
)
_TOOLING_ENDINGS = (".hmap", "_source.zip", "_test.py", ".egg-info")
_AT_THE_ROOT = frozenset({"dist", "test", "plg.json", "plg.lock", ".plg.schema.json"})


def is_raw(name: str) -> bool:
    """Whether `name` is in the folder that is packed as it is."""
    return name == "rawfile" or name.startswith("rawfile/")


def never_ships(name: str, base: str) -> bool:
    """What not even a broad `!` rule may bring back."""
    return base in VERSION_CONTROL or name == "build"


def ignored_by_default(name: str, base: str) -> bool:
    """`name` is relative to the project, and `base` is its last part."""
    if base in _LITTER or base.endswith(_LITTER_ENDINGS):
        return True
    if base.startswith(".") and (base.endswith(".tmp") or base.startswith((".#", "._"))):
        return True
    return not is_raw(name) and (
        name in _AT_THE_ROOT
        or base in _TOOLING
        or base.endswith(_TOOLING_ENDINGS)
        or (base.startswith("test_") and base.endswith(".py"))
    )


def read_lines(path: Path, name: str) -> list[str]:
    """The patterns in an ignore file."""
    text = decode_loosely(path.read_bytes())
    lines = []
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not line.startswith("#"):
            if "\N{REPLACEMENT CHARACTER}" in line:
                raise HmapError(
                    "the text is not UTF-8", file=name, line=number, hint="Save the file as UTF-8."
                )
            lines.append(line if line.endswith("\\ ") else line.rstrip())
    return lines


# A regular expression, whether a match is ignored or brought back, and whether only folders match.
Pattern = tuple[str, bool, bool]


def translate(lines: list[str]) -> list[Pattern]:
    """Make patterns that match a path itself. What is below it is the walk's concern."""
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    patterns = []
    for line in lines:
        # Spelling out the last name keeps pathspec from shortening these to a prefix test.
        glob = re.sub(r"(^!?|/)\*\*$", r"\1**/*", line.removesuffix("/"))
        glob = re.sub(r"(^!?|/)\*$", r"\1?*", glob)
        try:
            pattern = GitIgnoreSpecPattern(glob)
        except (ValueError, re.error):
            continue  # Git skips a malformed pattern too.
        if pattern.regex:
            source = re.sub(r"(?<!\\)\(\?P<\w+>", "(?:", pattern.regex.pattern)
            patterns.append((source, bool(pattern.include), line.endswith("/")))
    return patterns


class Rules:
    """One ignore file. A name is seen from its folder: `above` is added, or `below` is cut."""

    def __init__(self, patterns: list[Pattern], *, above: str = "", below: str = "") -> None:
        self._above, self._cut = above, len(below)
        # The last match decides, so it is tried first.
        folders = patterns[::-1]
        files = [pattern for pattern in folders if not pattern[2]]
        self._matchers = [
            (re.compile("|".join(f"({source})" for source, _, _ in chosen), re.DOTALL), chosen)
            for chosen in (files, folders)
        ]

    def verdict(self, name: str, is_folder: bool) -> bool | None:
        """True if ignored, false if brought back by `!`, and None if not mentioned."""
        regex, patterns = self._matchers[is_folder]
        match = regex.fullmatch(self._above + name[self._cut :])
        return patterns[match.lastindex - 1][1] if match and match.lastindex else None


def verdict(chain: tuple[Rules, ...], name: str, is_folder: bool) -> bool | None:
    """The opinion of the first file in `chain` that has one."""
    for rules in chain:
        if (found := rules.verdict(name, is_folder)) is not None:
            return found
    return None
