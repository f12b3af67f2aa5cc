"""Which names stay out of a bundle by default, and the reading of ignore files."""

import re
from pathlib import Path

from hmapdev.base.text import decode_as_saved, not_utf8

GITIGNORE, HMAPIGNORE = ".gitignore", ".hmapignore"
RAW_FOLDER = "rawfile"
VERSION_CONTROL = frozenset({".git", ".hg", ".svn", ".bzr", ".jj"})
CODE_ENDINGS = (".py", ".lua", ".go", ".js", ".mjs", ".cjs", ".ts", ".sh")

# What systems and tools leave in any folder. No plugin needs it, not even a built one.
_LITTER = frozenset(
    {
        *(HMAPIGNORE, ".DS_Store", "__MACOSX", "Thumbs.db", "desktop.ini"),
        *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"),
    }
)
_LITTER_ENDINGS = (".swp", ".swo", "~")
_OF_THE_SOURCE = frozenset({GITIGNORE, ".gitkeep", ".gitattributes", ".gitmodules"})
_BYTECODE_ENDINGS = (".pyc", ".pyo")
_LOG = re.compile(r"\.log(?:\.[\d_-]+)?(?:\.gz|\.zip)?\Z")
_BACKUP_ENDINGS = (".bak", ".old", ".orig")
_TOOLING = frozenset(
    {
        *(".github", ".gitlab-ci.yml", ".idea", ".vscode", ".tox", ".nox", ".cache", ".coverage"),
        *(".venv", "venv", "node_modules", "tests", "conftest.py", "SHA256SUMS"),
        *(".env.example", ".env.sample", ".env.template"),
    }
)
_TOOLING_ENDINGS = (".hmap", "_source.zip", "_test.py", "_test.go", ".egg-info")
_AT_THE_ROOT = frozenset({"dist", "test", "plg.json", "plg.lock", ".plg.schema.json"})


def is_raw(name: str) -> bool:
    """Whether `name` is in the folder that is packed as it is."""
    return name.partition("/")[0] == RAW_FOLDER


def is_litter(base: str) -> bool:
    if base in _LITTER or base.endswith(_LITTER_ENDINGS):
        return True
    return base.startswith((".#", "._")) or (base.startswith(".") and base.endswith(".tmp"))


def is_left_by_use(name: str, is_folder: bool) -> bool:
    """A log or a backup. Code in a folder named `logs` is neither."""
    if is_folder:
        return False
    if name.endswith(_BACKUP_ENDINGS) or (".log" in name and _LOG.search(name)):
        return True
    return "/logs/" in f"/{name}" and not name.endswith(CODE_ENDINGS)


def ignored_in_raw_folder(base: str) -> bool:
    return is_litter(base) or base in _OF_THE_SOURCE or base.endswith(_BYTECODE_ENDINGS)


def ignored_in_project(name: str, base: str, is_folder: bool) -> bool:
    """`name` is relative to the project, and `base` is its last part."""
    if ignored_in_raw_folder(base):
        return True
    is_tooling = (
        name in _AT_THE_ROOT
        or base in _TOOLING
        or base.endswith(_TOOLING_ENDINGS)
        or (base.startswith("test_") and base.endswith(".py"))
    )
    return (is_tooling or is_left_by_use(name, is_folder)) and not is_raw(name)


def ignored_in_built_plugin(name: str, base: str, is_folder: bool) -> bool:
    """Less than in a project: a built plugin may need `node_modules`, `dist` or `.pyc` files."""
    if is_litter(base) or name == "tests":
        return True
    if name == base and name.endswith(".hmap") and not is_folder:
        return True
    return is_left_by_use(name, is_folder) and not is_raw(name)


def read_lines(path: Path, name: str) -> list[str]:
    """The patterns in an ignore file."""
    text = decode_as_saved(path.read_bytes(), name, "replace")
    lines = []
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not line.startswith("#"):
            if "\N{REPLACEMENT CHARACTER}" in line:
                raise not_utf8(name, number)
            lines.append(line if line.endswith("\\ ") else line.rstrip())
    return lines
