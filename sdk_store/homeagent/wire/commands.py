"""The tree of a chat command and its subcommands."""

from collections.abc import Iterator
from typing import Literal, TypedDict

Permission = Literal["public", "group_admin", "bot_admin"]
ChatType = Literal["private", "group"]


class CommandNode(TypedDict):
    """A root's `name` and `aliases` are its triggers. Inherited values are already filled in."""

    code: str
    plugin: str
    path: list[str]
    name: str
    aliases: list[str]
    help: str
    usage: str
    match: Literal["prefix", "exact"]
    permission: Permission
    contexts: list[ChatType]
    examples: list[str]
    invalid_examples: list[str]
    subcommands: list["CommandNode"]


def leaf(
    plugin: str, name: str, triggers: list[str], help: str, permission: Permission = "public"
) -> CommandNode:
    """A command that has no subcommands."""
    return CommandNode(
        code=f"{plugin}.{name}",
        plugin=plugin,
        path=triggers[:1],
        name=triggers[0],
        aliases=triggers[1:],
        help=help,
        usage=f"/{triggers[0]}",
        match="prefix",
        permission=permission,
        contexts=["private", "group"],
        examples=[],
        invalid_examples=[],
        subcommands=[],
    )


def walk(node: CommandNode) -> Iterator[CommandNode]:
    yield node
    for child in node["subcommands"]:
        yield from walk(child)


def first_word(text: str) -> tuple[str, str]:
    word, *rest = text.split(maxsplit=1) or [""]
    return word, rest[0].rstrip() if rest else ""


def child_named(node: CommandNode, word: str) -> CommandNode | None:
    for child in node["subcommands"]:
        if word.casefold() in map(str.casefold, (child["name"], *child["aliases"])):
            return child
    return None


def resolve(root: CommandNode, args: str) -> list[tuple[CommandNode, str]]:
    """Follow the words that name subcommands. Gives each node with the text that follows it."""
    chain = [(root, args.strip())]
    while True:
        node, text = chain[-1]
        word, rest = first_word(text)
        child = child_named(node, word)
        if child is None or (child["match"] == "exact" and rest):
            return chain
        chain.append((child, rest))
