"""Valid Lua 5.1 that the kernel's gopher-lua 1.1.2 gets wrong, and our runtime cannot."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from tree_sitter import Node

from hmapdev.families.lua.tree import (
    Local,
    Tree,
    bare,
    function_of,
    is_local,
    is_variable,
    parent,
    parts,
    walk,
)
from hmapdev.project.problems import Report

_MANY_VALUES = ("function_call", "vararg_expression")
# gopher-lua stores a constructor's items in batches of so many.
_BATCH = 50
# These are done with a function by the time that they return.
_CALLS_AT_ONCE = re.compile(rb"x?pcall|.*[.:](gsub|sort)", re.DOTALL)
_RETURNS_TEXT = re.compile(rb".*[.:](g?match|g?sub|get_setting)|os\.date", re.DOTALL)
_ARITHMETIC = {"+", "-", "*", "/", "%", "^"}


def _assignments(tree: Tree) -> Iterator[Node]:
    """A local is set as soon as its value is known, and one stored in a table is read last."""
    for statement in tree.nodes["assignment_statement"]:
        targets, values = map(parts, parts(statement))
        if len(targets) > 1 and not is_local(statement) and _goes_wrong(tree, targets, values):
            yield statement


def _goes_wrong(tree: Tree, targets: list[Node], values: list[Node]) -> bool:
    function = function_of(targets[0])

    def own(node: Node) -> Local | None:
        local = tree.local(bare(node))
        return local if local and local.function == function else None

    # A closing call gives all the remaining values at once, and so sets nothing early.
    single = values[:-1] if values[-1].type in _MANY_VALUES else values
    uses_stack = False
    for index, (target, given) in enumerate(zip_longest(targets, values[: len(targets)])):
        later, value = targets[index + 1 :], given and bare(given)
        source = value and own(value)
        if target.type != "identifier":
            read_last = {source, own(parts(target)[0])} - {None}
            if (source and uses_stack) or read_last.intersection(map(own, later)):
                return True
        elif not (local := own(target)):
            uses_stack = True
        elif value and index < len(single) and source != local:
            uses_stack |= value.type in ("function_call", "table_constructor")
            read = [n for each in values[index + 1 :] for n in walk(each, into_functions=False)]
            read += [parts(each)[0] for each in later if each.type != "identifier"]
            if value.type == "vararg_expression" or local in map(own, read):
                return True
    return False


def _constructors(tree: Tree) -> Iterator[Node]:
    for table in tree.nodes["table_constructor"]:
        fields, items = parts(table), 0
        for field in fields:
            *key, value = parts(field)
            is_open = field == fields[-1] and value.type in _MANY_VALUES
            if items and ((key and is_open) or ((key or is_open) and items % _BATCH == 0)):
                yield field
                break
            items += not key


def _reserved_names(tree: Tree) -> Iterator[Node]:
    return (name for name in tree.nodes["identifier"] if tree.text(name) == b"goto")


def _wrappers(tree: Tree) -> Iterator[Node]:
    for statement in tree.nodes["assignment_statement"]:
        names, values = map(parts, parts(statement))
        is_single = len(names) == len(values) == 1 and is_local(statement)
        if is_single and bare(values[0]).type == "function_definition":
            for use in walk(values[0]):
                if tree.text(use) == tree.text(names[0]) and is_variable(use):
                    local = tree.local(use)
                    if not local or local.scope.start < statement.start_byte:
                        yield use


def _returned_yields(tree: Tree) -> Iterator[Node]:
    for call in _calls(tree, b"coroutine.yield"):
        if parent(parent(call)).type == "return_statement" and len(parts(parent(call))) == 1:
            yield call


def _unpacked_yields(tree: Tree) -> Iterator[Node]:
    for statement in tree.nodes["assignment_statement"]:
        names, values = map(parts, parts(statement))
        if len(names) > len(values) and _callee(tree, values[-1]) == b"coroutine.yield":
            yield statement


def _text_as_numbers(tree: Tree) -> Iterator[Node]:
    """Arithmetic on what a string function returned, directly or through a local."""

    def is_text(node: Node) -> bool:
        return bool(_RETURNS_TEXT.fullmatch(_callee(tree, bare(node))))

    lists = (values for values in tree.nodes["expression_list"] if len(parts(values)) == 1)
    # A local's scope starts where its list of values ends.
    starts = {values.end_byte for values in lists if all(map(is_text, parts(values)))}
    changed = {tree.local(name) for name in tree.nodes["identifier"] if _is_written(name)}
    for expression in (*tree.nodes["binary_expression"], *tree.nodes["unary_expression"]):
        if _ARITHMETIC.intersection(child.type for child in expression.children):
            for operand in parts(expression):
                local = tree.local(bare(operand))
                if is_text(operand) or (
                    local and local.scope.start in starts and local not in changed
                ):
                    yield expression
                    break


def _weak_tables(tree: Tree) -> Iterator[Node]:
    return (name for name in tree.nodes["identifier"] if tree.text(name) == b"__mode")


def _loops_over_next(tree: Tree) -> Iterator[Node]:
    for clause in tree.nodes["for_generic_clause"]:
        names, values = map(parts, parts(clause))
        is_short = len(names) <= len(values) == 2 and values[1].type not in _MANY_VALUES
        if is_short and tree.text(values[0]) == b"next":
            yield clause


def _shortened_lists(tree: Tree) -> Iterator[Node]:
    statements = map(tree.text, tree.nodes["assignment_statement"])
    found = (re.fullmatch(rb"([\w.]+)\[\s*#\1\s*\]\s*=\s*nil", text) for text in statements)
    shortened = {match[1] for match in found if match}
    for call in (*_calls(tree, b"table.sort"), *_calls(tree, b"table.remove")):
        arguments = parts(parts(call)[1])
        is_affected = len(arguments) == 1 or tree.text(parts(call)[0]) == b"table.sort"
        if arguments and is_affected and tree.text(arguments[0]) in shortened:
            yield call


def _split_variables(tree: Tree) -> Iterator[Node]:
    """After a caught error, the functions made so far keep a copy of each running one's locals."""
    calls = _catching_calls(tree)
    uses: dict[Local, list[Node]] = defaultdict(list)
    for name in tree.nodes["identifier"] if calls else ():
        if local := tree.local(name):
            uses[local].append(name)
    for local, names in uses.items():
        for call in calls:
            if call.start_byte in local.scope and function_of(call) == local.function:
                late = [name for name in names if name.start_byte >= call.end_byte]
                before = [name for name in names if name.start_byte < call.start_byte]
                early = [name for name in before if _is_kept(tree, name, local.function)]
                if early and late and any(map(_is_written, early + late)):
                    yield late[0]
                    break


def _catching_calls(tree: Tree) -> list[Node]:
    """Calls of `pcall`, and of the file's named functions that lead to one."""
    calls, seen = _calls(tree, b"pcall"), set()
    for call in calls:
        function = function_of(call)
        if function.type == "function_declaration" and function not in seen:
            seen.add(function)
            calls += _calls(tree, tree.text(parts(function)[0]))
    return calls


def _lost_variables(tree: Tree) -> Iterator[Node]:
    """A failed `xpcall` does not save its function's locals for the functions that outlive it."""
    for call in _calls(tree, b"xpcall"):
        for body in parts(parts(call)[1])[:1]:
            for name in walk(body):
                local = tree.local(name)
                if local and local.function == body and _is_kept(tree, name, body):
                    yield name
                    break


def _is_kept(tree: Tree, name: Node, owner: Node) -> bool:
    """Whether it is used in a function that may still be called later."""
    while (name := function_of(name)) != owner:
        is_argument = parent(name).type == "arguments"
        if not is_argument or not _CALLS_AT_ONCE.fullmatch(
            tree.text(parts(parent(parent(name)))[0])
        ):
            return True
    return False


def _is_written(name: Node) -> bool:
    return parent(name).type in ("variable_list", "function_declaration")


def _calls(tree: Tree, name: bytes) -> list[Node]:
    return [call for call in tree.nodes["function_call"] if _callee(tree, call) == name]


def _callee(tree: Tree, node: Node) -> bytes:
    return tree.text(node.children[0]) if node.type == "function_call" else b""


class _Pitfall(NamedTuple):
    find: Callable[[Tree], Iterator[Node]]
    is_sure: bool
    what: str
    cure: str


_PITFALLS = (
    _Pitfall(
        _assignments,
        True,
        "this assignment mixes up its values",
        "Set one at a time, or go through new locals: local x, y = b, a; a = x; b = y",
    ),
    _Pitfall(
        _constructors,
        True,
        "this field gives its table wrong items",
        "Put named fields first, and a closing call or ... in parentheses.",
    ),
    _Pitfall(_reserved_names, True, "goto is a keyword", 'Rename it, or write ["goto"].'),
    _Pitfall(
        _wrappers,
        True,
        "this name means the function that it stands in",
        "Give the new local another name. For recursion, write: local function NAME",
    ),
    _Pitfall(
        _returned_yields,
        True,
        "a coroutine cannot go on after `return coroutine.yield(...)`",
        "Put what it gives in a local, and return that.",
    ),
    _Pitfall(
        _unpacked_yields,
        False,
        "this coroutine crashes if it is resumed with too few values",
        "Collect them in a table: local got = { coroutine.yield() }",
    ),
    _Pitfall(
        _text_as_numbers, False, 'arithmetic reads a text such as "010" as 8', "Use tonumber."
    ),
    _Pitfall(
        _weak_tables,
        False,
        "no table is weak, so this one keeps its items",
        "Remove them yourself.",
    ),
    _Pitfall(
        _lost_variables,
        False,
        "if the xpcall fails, this function loses the variable",
        "Use pcall, or declare the variable before the xpcall.",
    ),
    _Pitfall(_loops_over_next, False, "this loop may start at a stale key", "Use pairs."),
    _Pitfall(
        _shortened_lists,
        False,
        "this call still sees the last item after `t[#t] = nil`, as nil",
        "Shorten the list with table.remove.",
    ),
    _Pitfall(
        _split_variables,
        False,
        "once a pcall above has caught an error, earlier functions no longer share this variable",
        "Keep the value in a table, or move the pcall above those functions.",
    ),
)


def check_pitfalls(name: str, source: str, report: Report) -> None:
    tree = Tree(source)
    if tree.root.has_error:
        why = "could not be examined for what the kernel's Lua gets wrong"
        report.warning("syntax-unchecked", why, file=name)
        return
    for find, is_sure, what, cure in _PITFALLS:
        for node in find(tree):
            why, line = f"in the kernel's Lua, {what}", node.start_point.row + 1
            report.guess("lua-differs", why, is_error=is_sure, file=name, line=line, hint=cure)
