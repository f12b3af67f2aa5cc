"""What a plugin's code shows, without running it, that MaiBot or hmapdev would trip over."""

import ast
from collections.abc import Iterator
from pathlib import Path

from hmapdev.families.maibot.hooks import HOOKS, NEVER_FIRED
from hmapdev.families.maibot.model import FILE
from hmapdev.project.memo import remembering
from hmapdev.project.model import Project
from hmapdev.project.problems import Report

# What MaiBot's guide puts in `capabilities`, where it grants nothing.
GUIDES_CAPABILITY = "send_message"

_PROXIES = {
    *("api", "send", "db", "llm", "config", "emoji", "message", "frequency", "component"),
    *("chat", "person", "render", "knowledge", "tool"),
}
_NEWER_PROXIES = ("statistics", "maisaka", "market", "webui")
_NEWER_COMPONENTS = ("ReplyExtension", "LLMProvider", "HomeCard")
_FIRED_EVENTS = ("on_start", "on_stop", "on_message")
_REQUIRED = ("create_plugin", "on_load", "on_unload", "on_config_update")

# A kind, a name and a line.
Fact = tuple[str, str, int]


def check_code(project: Project, granted: list[str]) -> None:
    report, facts = project.report, []
    with remembering(project.root, "maibot", list[Fact]) as memo:
        for name, file in project.files.items():
            if name.endswith(".py"):
                facts += [(name, *fact) for fact in memo.get(name, file.stamp, _facts, file.path)]
    if GUIDES_CAPABILITY in granted:
        why = f"{GUIDES_CAPABILITY} grants nothing in MaiBot; here it stands for every send.*"
        hint = 'List each call that the plugin makes, such as "send.text".'
        report.warning("capability-alias", why, file=FILE, field="capabilities", hint=hint)
    for source, kind, name, line in facts:
        if problem := _problem(kind, name, granted):
            complain = report.error if problem[0] == "hook-unknown" else report.warning
            complain(problem[0], problem[1], file=source, line=line, hint=problem[2])
    # A file that does not parse has been reported, and may hold anything.
    if "plugin.py" in project.files and all(kind != "unreadable" for _, kind, _, _ in facts):
        _check_definitions(
            {name: (file, line) for file, kind, name, line in facts if kind == "defines"}, report
        )


def _check_definitions(defined: dict[str, tuple[str, int]], report: Report) -> None:
    for name in _REQUIRED:
        if name not in defined:
            report.error("entry", f"MaiBot refuses a plugin without {name}()", file="plugin.py")
    if "config_model" in defined and "config_version" not in defined:
        why = "MaiBot parks a plugin whose config has no plugin.config_version; here it runs"
        hint = "Give the model a section `plugin` with a field `config_version`."
        file, line = defined["config_model"]
        report.warning("config-version", why, file=file, line=line, hint=hint)


def _problem(kind: str, name: str, granted: list[str]) -> tuple[str, str, str] | None:
    if kind == "calls" and name not in (*granted, "api.replace_dynamic"):
        if not (name.startswith("send.") and GUIDES_CAPABILITY in granted):
            hint = f'Add "{name}" to the capabilities in {FILE}.'
            return "capability-undeclared", f"{name} will be denied", hint
    elif kind == "hook" and name not in HOOKS:
        return "hook-unknown", f"MaiBot has no hook {name}, and refuses the plugin", ""
    elif (kind == "hook" and name in NEVER_FIRED) or (
        kind == "event" and name not in _FIRED_EVENTS
    ):
        return "never-fired", f"the {kind} {name} is never fired here", "A test can fire it."
    elif kind == "newer":
        return "unsupported", f"{name} is not supported, and will fail", ""
    return None


def _facts(path: str) -> list[Fact]:
    try:
        tree = ast.parse(Path(path).read_bytes())
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return [("unreadable", "", 0)]
    found = {(kind, name): node for node in ast.walk(tree) for kind, name in _shown_by(node)}
    return [(kind, name, getattr(node, "lineno", 0)) for (kind, name), node in found.items()]


def _shown_by(node: ast.AST) -> Iterator[tuple[str, str]]:
    match node:
        case (
            ast.FunctionDef(name=name)
            | ast.AsyncFunctionDef(name=name)
            | ast.Name(id=name, ctx=ast.Store())
        ):
            if name in (*_REQUIRED, "config_model", "config_version"):
                yield "defines", name
        case ast.Call(func=ast.Attribute(value=ast.Attribute(value=owner, attr=proxy), attr=call)):
            if _last_word(owner).lstrip("_") == "ctx":
                if proxy in _NEWER_PROXIES:
                    yield "newer", f"ctx.{proxy}.{call}"
                elif proxy in _PROXIES:
                    yield "calls", _capability(proxy, call)
    if isinstance(node, ast.Call):
        yield from _declared_by(node)


def _declared_by(call: ast.Call) -> Iterator[tuple[str, str]]:
    name, keywords = _last_word(call.func), {each.arg: each.value for each in call.keywords}
    first = call.args[0] if call.args else keywords.get("hook")
    if name in _NEWER_COMPONENTS:
        yield "newer", name
    elif name == "EventHandler" and isinstance(kind := keywords.get("event_type"), ast.Attribute):
        yield "event", kind.attr.lower()
    elif name in ("HookHandler", "call_capability") and isinstance(first, ast.Constant):
        yield "hook" if name == "HookHandler" else "calls", str(first.value).strip()


def _last_word(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _capability(proxy: str, call: str) -> str:
    """A proxy's method has the name of its capability, but for a few suffixes."""
    if proxy in ("emoji", "component"):
        call = call.removesuffix(f"_{proxy}")
    return f"{'database' if proxy == 'db' else proxy}.{call.removesuffix('_apis')}"
