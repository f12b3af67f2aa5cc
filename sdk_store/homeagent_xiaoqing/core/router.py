"""The catalog of commands, and which of its nodes a message names."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from homeagent.wire import commands
from homeagent.wire.frames import Json


@dataclass(frozen=True)
class CommandCatalogNode:
    code: str
    plugin: str
    path: tuple[str, ...]
    name: str
    aliases: tuple[str, ...]
    help_text: str
    usage: str
    match_mode: str
    permission: str
    contexts: tuple[str, ...]
    examples: tuple[str, ...]
    invalid_examples: tuple[str, ...]
    children: tuple["CommandCatalogNode", ...]
    _record: commands.CommandNode = field(repr=False, compare=False)

    def walk(self) -> Iterator["CommandCatalogNode"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def resolve_child(self, token: str) -> "CommandCatalogNode | None":
        record = commands.child_named(self._record, token)
        return next((child for child in self.children if child._record is record), None)

    def to_dict(self) -> Json:
        return deepcopy(dict(self._record))


@dataclass(frozen=True)
class CommandInvocation:
    root: CommandCatalogNode
    chain: tuple[CommandCatalogNode, ...]
    remainders: tuple[str, ...]

    @property
    def node(self) -> CommandCatalogNode:
        return self.chain[-1]

    @property
    def arguments(self) -> str:
        return self.remainders[-1]

    def remainder_after(self, depth: int) -> str:
        if depth < 0:
            raise IndexError(depth)
        return self.remainders[depth]


def catalog_node(record: commands.CommandNode) -> CommandCatalogNode:
    fields: Json = {k: tuple(v) if isinstance(v, list) else v for k, v in record.items()}
    return CommandCatalogNode(
        help_text=fields.pop("help"),
        match_mode=fields.pop("match"),
        children=tuple(map(catalog_node, fields.pop("subcommands"))),
        _record=record,
        **fields,
    )


def find_invocation(
    catalog: Iterable[CommandCatalogNode], root_code: str, args: str
) -> CommandInvocation | None:
    root = next((node for node in catalog if node.code == root_code), None)
    if root is None:
        return None
    steps, by_code = commands.resolve(root._record, args), {node.code: node for node in root.walk()}
    chain = tuple(by_code[record["code"]] for record, _ in steps)
    return CommandInvocation(root, chain, tuple(rest for _, rest in steps))


def resolve_context_command_invocation(
    context: Any, root_code: str, args: str
) -> CommandInvocation | None:
    current: CommandInvocation | None = getattr(context, "command_invocation", None)
    if current and current.root.code == root_code:
        return current
    return find_invocation(context.get_command_catalog(), root_code, args)
