"""The catalog of commands, and which of its nodes a message names."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

from homeagent.wire import commands
from homeagent.wire.frames import Json

_EVERYWHERE = ("private", "group")
# From the loosest to the strictest.
_PERMISSIONS = ("public", "group_admin", "bot_admin")


@dataclass(frozen=True)
class CommandCatalogNode:
    code: str
    plugin: str
    path: tuple[str, ...]
    name: str
    aliases: tuple[str, ...]
    help_text: str
    usage: str
    match_mode: str = "prefix"
    permission: str = "public"
    contexts: tuple[str, ...] = _EVERYWHERE
    examples: tuple[str, ...] = ()
    invalid_examples: tuple[str, ...] = ()
    children: tuple["CommandCatalogNode", ...] = ()

    def walk(self) -> tuple["CommandCatalogNode", ...]:
        return self, *(node for child in self.children for node in child.walk())

    def resolve_child(self, token: str) -> "CommandCatalogNode | None":
        for child in self.children:
            if token.casefold() in map(str.casefold, (child.name, *child.aliases)):
                return child
        return None

    def to_dict(self) -> Json:
        fields = {k: list(v) if isinstance(v, tuple) else v for k, v in vars(self).items()}
        fields["help"], fields["match"] = fields.pop("help_text"), fields.pop("match_mode")
        fields["subcommands"] = [child.to_dict() for child in fields.pop("children")]
        return fields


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
    """The reverse of `to_dict`."""
    fields: Json = {k: tuple(v) if isinstance(v, list) else v for k, v in record.items()}
    return CommandCatalogNode(
        help_text=fields.pop("help"),
        match_mode=fields.pop("match"),
        children=tuple(map(catalog_node, fields.pop("subcommands"))),
        **fields,
    )


def build_command_catalog_node(
    plugin_name: str, command: Json, *, root: bool = False
) -> CommandCatalogNode:
    """The tree of a manifest's command, or without `root` of a subcommand."""
    top = CommandCatalogNode(plugin_name, plugin_name, (), "", (), "", "")
    return _child(top, command, command["triggers"] if root else None)


def _child(parent: CommandCatalogNode, given: Json, words: list[str] | None) -> CommandCatalogNode:
    name, *aliases = words or (given["name"], *given.get("aliases", ()))
    path = (*parent.path, name)
    permissions = parent.permission, given.get("permission") or "public"
    contexts = given.get("contexts") or _EVERYWHERE
    childless = CommandCatalogNode(
        code=f"{parent.code}.{given['name']}",
        plugin=parent.plugin,
        path=path,
        name=name,
        aliases=tuple(aliases),
        help_text=given["help"],
        usage=given.get("usage") or f"/{' '.join(path)}",
        match_mode=given.get("match", "prefix"),
        permission=max(permissions, key=_PERMISSIONS.index),
        contexts=tuple(each for each in parent.contexts if each in contexts),
        examples=tuple(given.get("examples", ())),
        invalid_examples=tuple(given.get("invalid_examples", ())),
    )
    if not childless.contexts:
        raise ValueError(f"{childless.code} has no context in common with its parent")
    children = tuple(_child(childless, each, None) for each in given.get("subcommands", ()))
    return replace(childless, children=children)


def format_command_catalog(
    root: CommandCatalogNode, *, title: str | None = None, include_examples: bool = False
) -> str:
    lines = [title or f"📚 {root.plugin} 命令目录", ""]
    for node in root.walk():
        indent = "  " * (len(node.path) - len(root.path))
        lines.append(f"{indent}• [{node.code}] {node.usage}")
        lines += [f"{indent}  {detail}" for detail in _details(node, include_examples)]
    return "\n".join(lines)


def _details(node: CommandCatalogNode, include_examples: bool) -> Iterator[str]:
    yield node.help_text
    if node.aliases:
        yield f"别名: {', '.join(node.aliases)}"
    if (node.permission, node.contexts) != ("public", _EVERYWHERE):
        yield f"权限: {node.permission}; 场景: {'/'.join(node.contexts)}"
    if include_examples and node.examples:
        yield f"示例: {node.examples[0]}"
    if include_examples and node.invalid_examples:
        yield f"错误示例: {node.invalid_examples[0]}"


def resolve_catalog_invocation(root: CommandCatalogNode, args: str) -> CommandInvocation:
    steps = commands.resolve(cast(commands.CommandNode, root.to_dict()), args or "")
    by_code = {node.code: node for node in root.walk()}
    chain = tuple(by_code[record["code"]] for record, _ in steps)
    return CommandInvocation(root, chain, tuple(rest for _, rest in steps))


def find_invocation(
    catalog: Iterable[CommandCatalogNode], code: str, args: str
) -> CommandInvocation | None:
    root = next((node for node in catalog if node.code == code), None)
    return resolve_catalog_invocation(root, args) if root else None


def get_context_command_root(context: Any, code: str) -> CommandCatalogNode | None:
    invocation = resolve_context_command_invocation(context, code, "")
    return invocation.root if invocation else None


def resolve_context_command_invocation(
    context: Any, code: str, args: str
) -> CommandInvocation | None:
    """The context may be a plugin's own stand-in, which lacks either member."""
    current: CommandInvocation | None = getattr(context, "command_invocation", None)
    if current and current.root.code == code:
        return current
    catalog = context.get_command_catalog() if hasattr(context, "get_command_catalog") else ()
    return find_invocation(catalog, code, args)
