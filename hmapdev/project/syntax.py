"""Parse one Python file, without running it, for what it imports and the Python it needs."""

import ast
import hashlib
import io
import re
import subprocess
import sys
import tokenize
import warnings
from collections.abc import Iterable, Iterator
from enum import IntEnum, auto
from pathlib import Path

import msgspec

from hmapdev.base.pythons import OLDEST_MINOR, find_python
from hmapdev.project.search_path import added_folders
from hmapdev.project.stdlib import Use, is_guard, limiting_uses, words_in

_FSTRING = re.compile(rb"[fF][rR]?[\"']")
_SEARCH_PATH = re.compile(rb"sys\.path|addsitedir")
_BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")
_CATCH_IMPORT_ERROR = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}
# An `if` on one of these holds code for some hosts only, or for running the file as a script.
_CONDITIONS = {"version_info", "platform", "system", "__name__"}
_COMPILE = """
import sys
try:
    compile(open(sys.argv[1], "rb").read(), "", "exec")
except SyntaxError as error:
    print(error.lineno or 0, error.msg)
"""

_ImportNode = ast.Import | ast.ImportFrom


class _Need(IntEnum):
    CONDITIONAL = auto()
    TRIED = auto()
    REQUIRED = auto()


class Statement(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """An import. A relative `module` starts with its dots; `names` follow `from ... import`."""

    module: str
    names: tuple[str, ...]
    line: int
    required: bool
    tried: bool
    """Whether every host attempts it, and the code goes on if that fails."""


class Parsed(msgspec.Struct, array_like=True, frozen=True):
    digest: bytes
    imports: tuple[Statement, ...] = ()
    minor: int = OLDEST_MINOR
    """The oldest Python 3 whose grammar it fits."""
    uses: tuple[Use, ...] = ()
    error: str = ""
    line: int | None = None
    search_path: tuple[str, ...] = ()
    """What it puts on `sys.path`."""


def parse_file(path: str, last: Parsed | None) -> Parsed:
    """`last` is kept if the file was only touched, as by a copy or a checkout."""
    source = Path(path).read_bytes()
    digest = hashlib.sha256(source).digest()
    return last if last and last.digest == digest else parse(source, digest)


def parse(source: bytes, digest: bytes) -> Parsed:
    if source.startswith((b"\xff\xfe", b"\xfe\xff")):
        return Parsed(digest, error="Python cannot read UTF-16: save the file as UTF-8", line=1)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree, minor = _oldest_parse(source)
            # Only the compiler finds the likes of `await` outside a coroutine.
            compile(source, "", "exec", dont_inherit=True)
    except SyntaxError as error:
        is_encoding = "utf-8" in error.msg.lower()
        why = "the text is not UTF-8: save the file as UTF-8" if is_encoding else error.msg
        return Parsed(digest, error=why, line=error.lineno)
    except (ValueError, RecursionError, MemoryError) as error:
        return Parsed(digest, error=str(error) or "too deeply nested")
    imports = list(_imports(tree.body, _Need.REQUIRED))
    statements = tuple(each for found in imports for each in _statements(*found))
    uses = limiting_uses(tree, (node for node, need in imports if need is _Need.REQUIRED))
    search_path = added_folders(tree) if _SEARCH_PATH.search(source) else ()
    return Parsed(digest, statements, minor, uses, search_path=search_path)


def flaw_under(minor: int, path: str) -> tuple[str, int | None] | None:
    """The syntax error that a later Python finds in a file, if this machine has that Python."""
    python = find_python([minor])
    if not python:
        return None
    done = subprocess.run([python, "-I", "-S", "-c", _COMPILE, path], capture_output=True)
    line, _, why = done.stdout.decode(errors="replace").partition(" ")
    return (why.strip(), int(line) or None) if why else None


def _oldest_parse(source: bytes) -> tuple[ast.Module, int]:
    for minor in range(OLDEST_MINOR, sys.version_info.minor):
        try:
            tree = ast.parse(source, feature_version=(3, minor))
        except SyntaxError:
            continue
        return tree, max(minor, _unchecked_minor(tree, source))
    return ast.parse(source), sys.version_info.minor


def _unchecked_minor(tree: ast.Module, source: bytes) -> int:
    """The Python needed by syntax that `feature_version` lets through, or 0."""
    running = sys.version_info.minor
    if running >= 15 and any(map(_is_from_3_15, ast.walk(tree))):
        return 15
    return 12 if running >= 12 and _nests_freely(source) else 0


def _is_from_3_15(node: ast.AST) -> bool:
    """A lazy import, or unpacking in a comprehension."""
    unpacks_pairs = isinstance(node, ast.DictComp) and not node.value
    unpacks = isinstance(getattr(node, "elt", None), ast.Starred)
    return bool(unpacks or unpacks_pairs or getattr(node, "is_lazy", 0))


def _nests_freely(source: bytes) -> bool:
    """Whether an f-string's fields hold what only 3.12 allows."""
    quotes: list[str] = []
    for token in tokenize.tokenize(io.BytesIO(source).readline) if _FSTRING.search(source) else ():
        kind = tokenize.tok_name[token.type]
        if quotes and kind in ("STRING", "FSTRING_START", "COMMENT", "NL"):
            breaks = ["\n"] if len(quotes[-1]) == 1 else []
            if kind == "COMMENT" or any(mark in token.string for mark in (*quotes, *breaks, "\\")):
                return True
        if kind == "FSTRING_START":
            quotes.append(token.string.lstrip("fFrR"))
        elif kind == "FSTRING_END":
            quotes.pop()
    return False


def _imports(nodes: Iterable[ast.AST], need: _Need) -> Iterator[tuple[_ImportNode, _Need]]:
    for node in nodes:
        match node:
            case ast.Import() | ast.ImportFrom():
                yield node, need
            case ast.If() if "TYPE_CHECKING" in words_in(node.test):
                negated = isinstance(node.test, ast.UnaryOp)
                yield from _imports(node.body if negated else node.orelse, need)
            case _ if is_guard(node, _CATCH_IMPORT_ERROR, _CONDITIONS):
                for block in _BLOCKS:
                    is_tried = block != "handlers" and not isinstance(node, ast.If)
                    inner = min(need, _Need.TRIED if is_tried else _Need.CONDITIONAL)
                    yield from _imports(getattr(node, block, ()), inner)
            case _:
                yield from _imports((n for b in _BLOCKS for n in getattr(node, b, ())), need)


def _statements(node: _ImportNode, need: _Need) -> list[Statement]:
    names = tuple(alias.name for alias in node.names)
    rest = node.lineno, need is _Need.REQUIRED, need is _Need.TRIED
    if isinstance(node, ast.Import):
        return [Statement(name, (), *rest) for name in names]
    return [Statement("." * node.level + (node.module or ""), names, *rest)]
