"""What a plugin's files define, declare and call, found without running them."""

import ast
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

LIFECYCLE = ("create_plugin", "on_load", "on_unload", "on_config_update")
# Components that only MaiBot's dashboard or core would use.
SKIPPED_COMPONENTS = ("ReplyExtension", "LLMProvider", "HomeCard")

_PROXIES = {
    *("api", "send", "db", "llm", "config", "emoji", "message", "frequency", "component"),
    *("chat", "person", "render", "knowledge", "tool", "statistics", "maisaka", "market", "webui"),
}
# The methods that are not named after their capability.
_CAPABILITIES = {
    "api.replace_dynamic_apis": "api.replace_dynamic",
    "component.disable_component": "component.disable",
    "component.enable_component": "component.enable",
    "emoji.delete_emoji": "emoji.delete",
    "emoji.register_emoji": "emoji.register",
    "maisaka.append_context": "maisaka.context.append",
    "maisaka.trigger_proactive": "maisaka.proactive.trigger",
}

FactKind = Literal[
    "unreadable",
    "imports",
    "defines",
    "constant",
    "calls",
    "by-name",
    "hook",
    "aborts",
    "event",
    "pattern",
    "skipped",
]


class Fact(NamedTuple):
    kind: FactKind
    # None if the code gives it by a constant's `name`.
    text: str | None
    name: str = ""
    line: int = 0


def read_facts(path: str) -> list[Fact]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(Path(path).read_bytes())
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return [Fact("unreadable", "")]
    first_lines: dict[Fact, int] = {}
    for node in ast.walk(tree):
        for fact in _shown_by(node):
            first_lines.setdefault(fact, getattr(node, "lineno", 0))
        # Elsewhere, the code may declare a component only for the hosts that have it.
        for decorator in getattr(node, "decorator_list", ()):
            if isinstance(decorator, ast.Call):
                for fact in _declared_by(decorator):
                    first_lines.setdefault(fact, decorator.lineno)
    return [fact._replace(line=line) for fact, line in first_lines.items()]


def _shown_by(node: ast.AST) -> Iterator[Fact]:
    match node:
        case (
            ast.FunctionDef(name=name)
            | ast.AsyncFunctionDef(name=name)
            | ast.Name(id=name, ctx=ast.Store())
        ):
            if name in (*LIFECYCLE, "config_model", "config_version"):
                yield Fact("defines", name)
        case (
            ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=str(text)))
            | ast.AnnAssign(target=ast.Name(id=name), value=ast.Constant(value=str(text)))
        ):
            yield Fact("constant", text, name)
        case ast.Import(names=aliases):
            yield from (Fact("imports", alias.name.partition(".")[0]) for alias in aliases)
        case ast.ImportFrom(module=str(module), level=0):
            yield Fact("imports", module.partition(".")[0])
        case ast.Call():
            yield from _called(node)


def _called(call: ast.Call) -> Iterator[Fact]:
    """The capability behind `ctx.send.text(...)` or `ctx.statistics.local.models(...)`."""
    if _last_word(call.func) == "call_capability" and call.args:
        yield from _given("calls", call.args[0])
        yield from _given("by-name", call.args[0])
    words: list[str] = []
    node = call.func
    while isinstance(node, ast.Attribute) and not _is_context(node):
        words.insert(0, node.attr)
        node = node.value
    if _is_context(node) and len(words) > 1 and words[0] in _PROXIES:
        proxy = "database" if words[0] == "db" else words[0]
        method = ".".join([proxy, *words[1:]])
        yield Fact("calls", _CAPABILITIES.get(method, method))


def _declared_by(call: ast.Call) -> Iterator[Fact]:
    name = _last_word(call.func)
    keywords = {each.arg: each.value for each in call.keywords}
    if name in SKIPPED_COMPONENTS:
        yield Fact("skipped", name)
    elif name == "EventHandler" and isinstance(keywords.get("event_type"), ast.Attribute):
        yield Fact("event", _last_word(keywords["event_type"]).lower())
    elif name == "Command":
        yield from _given("pattern", call.args[2] if call.args[2:] else keywords.get("pattern"))
    elif name == "HookHandler":
        hook = call.args[0] if call.args else keywords.get("hook")
        yield from _given("hook", hook)
        match keywords.get("error_policy"):
            case ast.Attribute(attr="ABORT") | ast.Constant(value="abort"):
                yield from _given("aborts", hook)


def _given(kind: FactKind, argument: ast.expr | None) -> Iterator[Fact]:
    if isinstance(argument, ast.Constant) and isinstance(argument.value, str):
        yield Fact(kind, argument.value)
    elif isinstance(argument, ast.Name | ast.Attribute):
        yield Fact(kind, None, _last_word(argument))


def _is_context(node: ast.AST) -> bool:
    return _last_word(node).lstrip("_") == "ctx"


def _last_word(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")
