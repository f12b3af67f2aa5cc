"""Which Pythons have the parts of the standard library that a file uses.

The facts are typeshed's: tests/stdlib_table.py lists the names that not every version has.
"""

import ast
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import msgspec

from hmapdev.base.pythons import NEWEST_MINOR, OLDEST_MINOR

TABLE = Path(__file__).with_name("stdlib.txt")

_CATCH_ABSENCE = {"AttributeError", "NameError", "ImportError", "ModuleNotFoundError"}
_CHOOSE_BY_VERSION = {"version_info", "hexversion", "TYPE_CHECKING", "__name__"}


class Use(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Of a name that only Python 3.`first` to 3.`last` has."""

    name: str
    line: int
    first: int
    last: int


@cache
def _spans() -> dict[str, tuple[int, int]]:
    rows = map(str.split, TABLE.read_text("utf-8").splitlines()[1:])
    return {name: (int(first), int(last)) for name, first, last in rows}


def span_of_module(name: str) -> tuple[int, int] | None:
    """The first and last Python that has a top-level module, or None if none has."""
    is_standard = name in sys.stdlib_module_names or name == "__main__"
    return _spans().get(name, (OLDEST_MINOR, NEWEST_MINOR) if is_standard else None)


def limiting_uses(
    tree: ast.Module, imports: Iterable[ast.Import | ast.ImportFrom]
) -> tuple[Use, ...]:
    """`imports` are those that nothing guards."""
    aliases: dict[str, str] = {}
    used: list[tuple[str, int]] = []
    for statement in imports:
        for local, meaning, full in _bindings(statement):
            aliases[local] = meaning
            used.append((full, statement.lineno))
    found: dict[str, Use] = {}
    spans = _spans()
    for name, line in (*used, *_dotted_names(tree, aliases)):
        while name:
            if name in spans:
                found.setdefault(name, Use(name.removeprefix("builtins."), line, *spans[name]))
            name = name.rpartition(".")[0]
    return tuple(found.values())


def _bindings(statement: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str, str]]:
    """Each name that is bound, what it stands for, and what is imported for it."""
    for alias in statement.names:
        if isinstance(statement, ast.Import):
            meaning = alias.name if alias.asname else alias.name.partition(".")[0]
            yield alias.asname or meaning, meaning, alias.name
        elif not statement.level:
            full = f"{statement.module}.{alias.name}"
            yield alias.asname or alias.name, full, full


def _dotted_names(tree: ast.Module, aliases: dict[str, str]) -> Iterator[tuple[str, int]]:
    bound, tested = set(), set()
    reads: list[tuple[list[str], int]] = []
    pending: list[tuple[ast.AST, bool]] = [(tree, False)]
    while pending:
        node, is_guarded = pending.pop()
        match node:
            case ast.Call(func=ast.Name("hasattr"), args=[_, ast.Constant(name)]):
                tested.add(name)
            case ast.Name(ctx=ast.Load()) | ast.Attribute(ctx=ast.Load()) if not is_guarded:
                reads.append((_path(node), node.lineno))
            case ast.Name(name, ast.Store()) | ast.arg(name):
                bound.add(name)
            case ast.alias(name, other):
                bound.add(other or name)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                bound.add(name)
        is_guarded = is_guarded or is_guard(node, _CATCH_ABSENCE, _CHOOSE_BY_VERSION)
        pending += [(child, is_guarded) for child in ast.iter_child_nodes(node)]
    for path, line in sorted(reads, key=lambda read: read[1]):
        if path and tested.isdisjoint(path):
            if path[0] in aliases:
                yield ".".join([aliases[path[0]], *path[1:]]), line
            elif bound.isdisjoint([path[0], "*"]):
                yield ".".join(["builtins", *path]), line


def _path(node: ast.expr) -> list[str]:
    """`Path(x).walk` gives Path and walk, as `Path.walk` does."""
    path: list[str] = []
    while isinstance(node, ast.Attribute | ast.Call):
        if isinstance(node, ast.Attribute):
            path.insert(0, node.attr)
        node = node.value if isinstance(node, ast.Attribute) else node.func
    return [node.id, *path] if isinstance(node, ast.Name) else []


def is_guard(node: ast.AST, errors: set[str], conditions: set[str]) -> bool:
    """Whether it catches one of `errors`, or tests one of `conditions`."""
    match node:
        case ast.If() | ast.IfExp():
            return bool(words_in(node.test) & conditions)
        case ast.Try() | ast.TryStar():
            caught = (words_in(h.type) if h.type else {"BaseException"} for h in node.handlers)
            return any(words & errors for words in caught)
        case ast.With():
            words = {word for item in node.items for word in words_in(item)}
            return "suppress" in words and bool(words & errors)
    return False


def words_in(expression: ast.AST) -> set[str]:
    return {getattr(node, "id", "") or getattr(node, "attr", "") for node in ast.walk(expression)}
