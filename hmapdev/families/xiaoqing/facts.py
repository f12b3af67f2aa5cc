"""Read from one Python file what the checks need to know, without running it."""

import ast
import symtable
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

# The packages that the adapter needs, by a word in the plugin's code.
_NEEDS = {
    b"http_session": ("aiohttp",),
    b"bounded_http": ("aiohttp",),
    b"safe_http": ("aiohttp>=3.10",),
    b"requests_request_bounded": ("requests", "urllib3>=2.2"),
    b"image_validation": ("pillow",),
    b"qr_image": ("qrcode", "pillow"),
}

_Function = ast.FunctionDef | ast.AsyncFunctionDef


class Use(NamedTuple):
    kind: Literal["capability", "context"]
    name: str
    line: int


class Signature(NamedTuple):
    """How many arguments a function can be given by position."""

    fewest: int
    most: int
    line: int


class Facts(NamedTuple):
    packages: list[str]
    # None if the file may define anything, as when it cannot be parsed or has `import *`.
    names: list[str] | None
    signatures: dict[str, Signature]
    uses: list[Use]
    # What it adds to a context, or asks for with `hasattr` or `getattr`.
    own_members: list[str]
    # Whether it changes secrets as older plugins do, which declare no capability for that.
    updates_secrets: bool


def read_facts(path: str) -> Facts:
    source = Path(path).read_bytes()
    packages = [package for word, needs in _NEEDS.items() if word in source for package in needs]
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
            names = top_level_names(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return Facts(packages, None, {}, [], [], False)  # The scan of imports reports it.
    nodes = list(ast.walk(tree))
    has_star = any(isinstance(node, ast.alias) and node.name == "*" for node in nodes)
    functions = [node for node in tree.body if isinstance(node, _Function)]
    return Facts(
        packages,
        None if has_star or "__getattr__" in names else names,
        {each.name: _signature(each) for each in functions if not each.decorator_list},
        [*_capability_uses(nodes), *_context_uses(functions)],
        sorted(set(_own_members(nodes))),
        b"config_manager" in source and b".update_secret(" in source,
    )


def top_level_names(source: bytes) -> list[str]:
    return _defined_in(_scopes_of(source))


def class_members(source: bytes, name: str) -> list[str]:
    scopes = _scopes_of(source).get_children()
    return [member for each in scopes if each.get_name() == name for member in _defined_in(each)]


def _scopes_of(source: bytes) -> symtable.SymbolTable:
    return symtable.symtable(source, "", "exec")  # type: ignore[arg-type]


def _defined_in(scope: symtable.SymbolTable) -> list[str]:
    symbols = scope.get_symbols()
    return [each.get_name() for each in symbols if each.is_assigned() or each.is_imported()]


def _signature(function: _Function) -> Signature:
    given = function.args
    count = len(given.posonlyargs) + len(given.args)
    most = sys.maxsize if given.vararg else count
    return Signature(count - len(given.defaults), most, function.lineno)


def _capability_uses(nodes: list[ast.AST]) -> Iterator[Use]:
    """Calls on a member of `capabilities`, which fail if it is None."""
    for node in nodes:
        match node:
            case ast.Attribute(ast.Attribute(ast.Attribute(_, "capabilities"), member)):
                yield Use("capability", member, node.lineno)


def _context_uses(functions: list[_Function]) -> Iterator[Use]:
    for function in functions:
        if any(parameter.arg == "context" for parameter in function.args.args):
            for node in ast.walk(function):
                match node:
                    case ast.Attribute(ast.Name("context"), member, ast.Load()):
                        yield Use("context", f"{function.name}.{member}", node.lineno)


def _own_members(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        match node:
            case ast.Attribute(ast.Name("context" | "ctx"), member, ast.Store()):
                yield member
            case ast.Call(
                ast.Name("hasattr" | "getattr" | "setattr"), [_, ast.Constant(str(member)), *_]
            ):
                yield member
