"""A Lua file's syntax tree, with the local variable that each name stands for."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import tree_sitter_lua
from tree_sitter import Language, Node, Parser

_FUNCTIONS = ("function_declaration", "function_definition", "chunk")
# The parser is for later Luas, which reserve these words and refuse unknown escapes.
_UNPARSED = re.compile(rb"""(\\[\\"'\r\n])|\\|\bg(?=(?:oto|lobal)\b)""")


class Local(NamedTuple):
    name: bytes
    scope: range
    function: Node


class Tree:
    def __init__(self, source: str) -> None:
        self._source = source.encode()
        readable = _UNPARSED.sub(lambda found: found[1] or b"_", self._source)
        self.root = Parser(Language(tree_sitter_lua.language())).parse(readable).root_node
        self.nodes: dict[str, list[Node]] = defaultdict(list)
        for node in walk(self.root):
            self.nodes[node.type].append(node)
        self.locals: dict[bytes, list[Local]] = defaultdict(list)
        for local in self._declared():
            self.locals[local.name].append(local)

    def text(self, node: Node) -> bytes:
        return self._source[node.start_byte : node.end_byte]

    def local(self, node: Node) -> Local | None:
        """The variable, if `node` is the use of a local one."""
        if not is_variable(node):
            return None
        visible = [each for each in self.locals[self.text(node)] if node.start_byte in each.scope]
        return max(visible, key=lambda each: each.scope.start, default=None)

    def _declared(self) -> Iterator[Local]:
        def until_end(start: int, block: Node) -> range:
            # `until` sees the loop's variables.
            is_loop = block.parent and block.parent.type == "repeat_statement"
            return range(start, (block.parent if block.parent and is_loop else block).end_byte)

        for names in self.nodes["variable_list"]:
            owner = parent(names)
            if parent(owner).type == "variable_declaration":
                owner = parent(owner)
            if owner.type in ("variable_declaration", "for_generic_clause"):
                scope = until_end(owner.end_byte, parent(owner))
                yield from (Local(self.text(n), scope, function_of(owner)) for n in parts(names))
        for clause in self.nodes["for_numeric_clause"]:
            scope = range(clause.end_byte, parent(clause).end_byte)
            yield Local(self.text(parts(clause)[0]), scope, function_of(clause))
        for parameters in self.nodes["parameters"]:
            function = parent(parameters)
            name, own = parts(function)[0], [self.text(each) for each in parts(parameters)]
            own += [b"self"] if name.type == "method_index_expression" else []
            scope = range(parameters.end_byte, function.end_byte)
            yield from (Local(each, scope, function) for each in own)
            if function.children[0].type == "local":
                scope = until_end(name.end_byte, parent(function))
                yield Local(self.text(name), scope, function_of(function))


def walk(node: Node, *, into_functions: bool = True) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        if into_functions or node.type not in _FUNCTIONS:
            pending += reversed(node.named_children)


def parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def parent(node: Node) -> Node:
    return node.parent or node


def function_of(node: Node) -> Node:
    while (node := parent(node)).type not in _FUNCTIONS and node.parent:
        pass
    return node


def bare(node: Node) -> Node:
    """Without its parentheses."""
    while node.type == "parenthesized_expression":
        node = parts(node)[0]
    return node


def is_variable(node: Node) -> bool:
    """Whether it uses a variable, unlike the `b` of `a.b`, `{ b = 1 }` or `local b`."""
    if node.type != "identifier" or _is_declaration(node):
        return False
    before, after = node.prev_sibling, node.next_sibling
    is_key = parent(node).type == "field" and after is not None and after.type == "="
    return not is_key and (before is None or before.type not in (".", ":"))


def _is_declaration(name: Node) -> bool:
    owner = parent(name)
    if owner.type == "variable_list":
        statement = parent(owner)
        return statement.type != "assignment_statement" or is_local(statement)
    starts_loop = owner.type == "for_numeric_clause" and name.prev_sibling is None
    return owner.type == "parameters" or starts_loop or owner.children[0].type == "local"


def is_local(assignment: Node) -> bool:
    return parent(assignment).type == "variable_declaration"
