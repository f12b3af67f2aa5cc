"""Work out, without running a file, which of the folders around it it puts on `sys.path`."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product

_FILE = "\0"
_METHODS = ("joinpath", "resolve", "absolute", "as_posix")
_FUNCTIONS = ("dirname", "join", "Path", "str", "fspath", "abspath", "realpath", "normpath")
# A name may have several values, and each use of it multiplies them.
_MOST_VALUES = 16

_Values = Mapping[str, Sequence[str]]


def added_folders(tree: ast.Module) -> tuple[str, ...]:
    """Each as a path from the file itself, so that its own folder is `/..`."""
    values: dict[str, list[str]] = {"__file__": [_FILE]}
    found: list[str] = []
    for node in _in_order(tree):
        match node:
            case ast.Assign([target], value) | ast.AugAssign(target, _, value) if _is_path(target):
                sides = [value.left, value.right] if isinstance(value, ast.BinOp) else [value]
                found += [each for side in sides for each in _evaluate(side, values)]
            case ast.Call(ast.Attribute(owner, method), [*_, last]) if method == "addsitedir" or (
                method in ("insert", "append", "extend") and _is_path(owner)
            ):
                found += _evaluate(last, values)
            case (
                ast.Assign([ast.Name(name)], value)
                | ast.AnnAssign(ast.Name(name), _, ast.expr() as value)
                | ast.For(ast.Name(name), value)
            ):
                values[name] = _evaluate(value, values)
    return tuple(path[1:] for path in found if path.startswith(_FILE))


def _in_order(tree: ast.Module) -> Iterator[ast.AST]:
    """All but what runs only when the file is a script."""
    pending: list[ast.AST] = [tree]
    while pending:
        match node := pending.pop():
            case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()])):
                pending += reversed(node.orelse)
            case _:
                yield node
                pending += reversed(list(ast.iter_child_nodes(node)))


def _is_path(node: ast.expr) -> bool:
    match node:
        case ast.Subscript(value):
            return _is_path(value)
        case ast.Attribute(ast.Name(module), "path"):
            return module.strip("_") == "sys"
    return False


def _evaluate(node: ast.expr, values: _Values) -> list[str]:
    """The texts that it may stand for. There are none if that cannot be told."""

    def joined(parts: Sequence[ast.expr], separator: str = "/", end: str = "") -> list[str]:
        choices = product(*(_evaluate(part, values) for part in parts))
        return [separator.join(choice) + end for choice in islice(choices, _MOST_VALUES)]

    match node:
        case ast.Constant(str(text)):
            return [text]
        case ast.Name(name):
            return list(values.get(name, ()))
        case ast.List(items) | ast.Tuple(items):
            return [each for item in items for each in _evaluate(item, values)]
        case ast.JoinedStr(parts):
            return joined(parts, "")
        case ast.FormattedValue(value):
            return joined([value])
        case ast.BinOp(left, ast.Add() | ast.Div() as operator, right):
            return joined([left, right], "/" if isinstance(operator, ast.Div) else "")
        case ast.Attribute(value, "parent"):
            return joined([value], end="/..")
        case ast.Subscript(ast.Attribute(value, "parents"), ast.Constant(int(up))) if up < 9:
            return joined([value], end="/.." * (up + 1))
        case ast.Call(ast.Attribute(value, name), parts) if name in _METHODS:
            return joined([value, *parts])
        case ast.Call(ast.Attribute(_, name) | ast.Name(name), parts) if name in _FUNCTIONS:
            return joined(parts, end="/.." if name == "dirname" else "")
    return []
