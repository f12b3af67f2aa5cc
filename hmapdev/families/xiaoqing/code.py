"""What a plugin's code shows would fail when it is loaded, or first used."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import NamedTuple

from hmapdev.families.xiaoqing import model
from hmapdev.families.xiaoqing.facts import Facts, class_members, top_level_names
from hmapdev.project.imports import Import
from hmapdev.project.problems import Report

# The functions that are called if the entry file has them, and what they are given.
_ENTRY_POINTS = {
    "handle": "command, args, event, context",
    "handle_session": "text, event, context, session",
    "close_session": "event, context, session",
    "handle_url": "url, event, context",
    "handle_smalltalk": "text, event, context",
    "observe_message": "text, event, context",
    "call_bot_name_only": "context",
}


class Calls(NamedTuple):
    """What the manifest has the entry file called for."""

    has_commands: bool
    jobs: list[str]
    callbacks: list[str]


def check_imports(imports: Iterable[Import], adapter: Path, report: Report) -> None:
    for use in imports:
        is_fatal = use.required and use.reached
        complain = report.guess if is_fatal else report.warning
        if use.top == "plugins" and use.required:
            why = f"{use.module} is not this plugin, and each runs in its own process"
            hint = "Guard the import with `try`."
            complain("unsupported", why, file=use.file, line=use.line, hint=hint)
        elif use.top == "core":
            for name, hint in _lacking(adapter / "core", use):
                why = f"{name} is not supported" + ", so the plugin cannot run here" * is_fatal
                complain("unsupported", why, file=use.file, line=use.line, hint=hint)


def _lacking(core: Path, use: Import) -> Iterator[tuple[str, str]]:
    """Each full name in an import that `core` does not have, with what it has in that place."""
    modules = sorted(path.stem for path in core.glob("[!_]*.py"))
    module = use.module.removeprefix("core").removeprefix(".")
    if module and module not in modules:
        for name in [f"{use.module}.{each}" for each in use.names] or [use.module]:
            yield name, _advice(module, modules, "core")
        return
    known = _names_in(core / f"{module}.py") if module else modules
    for name in use.names:
        if name not in (*known, "*"):
            yield f"{use.module}.{name}", _advice(name, known, use.module)


def _advice(name: str, known: Iterable[str], holder: str) -> str:
    public = sorted(each for each in known if not each.startswith("_"))
    if near := get_close_matches(name, public, n=1, cutoff=0.8):
        return f"Did you mean {holder}.{near[0]}?"
    return "hmapdev's docs/reference/authors/xiaoqing.md says what is supported."


@cache
def _names_in(path: Path) -> list[str]:
    return top_level_names(path.read_bytes())


def check_entry(file: str, facts: Facts, calls: Calls, report: Report) -> None:
    needed = dict.fromkeys([*calls.jobs, *calls.callbacks], "names it")
    if calls.has_commands:
        needed["handle"] = "has commands"
    for name, reason in needed.items():
        if facts.names is not None and name not in facts.names:
            why = f"the function {name} is missing, and {model.FILE} {reason}"
            hint = "Define it, or import it here."
            report.guess("entry-point", why, subject=name, file=file, hint=hint)
    for name, parameters in _called(calls).items():
        found, count = facts.signatures.get(name), len(parameters.split(", "))
        if found and not found.fewest <= count <= found.most:
            why, hint = f"{name} cannot take what it will be given", f"Write {name}({parameters})."
            report.warning("entry-point", why, file=file, line=found.line, hint=hint)


def _called(calls: Calls) -> dict[str, str]:
    return _ENTRY_POINTS | dict.fromkeys(calls.jobs, "context")


def check_context(
    file: str, by_file: dict[str, Facts], calls: Calls, adapter: Path, report: Report
) -> None:
    """Only in the entry points is `context` sure to be the one that the adapter makes."""
    members = _context_members(adapter / "context.py")
    added = {member for facts in by_file.values() for member in facts.own_members}
    for use in by_file[file].uses:
        function, _, member = use.name.partition(".")
        is_unknown = member not in members and member not in added
        if use.kind == "context" and function in (*_called(calls), "init") and is_unknown:
            why, hint = f"context.{member} is not supported", _advice(member, members, "context")
            report.warning("unsupported", why, file=file, line=use.line, hint=hint)


@cache
def _context_members(path: Path) -> set[str]:
    return set(class_members(path.read_bytes(), "PluginContext"))


def check_uses(by_file: dict[str, Facts], declared: list[str], report: Report) -> None:
    """`declared` are the members of `capabilities` that the manifest asks for."""
    cures = {name: f'"capabilities": ["{name}"]' for name in model.CAPABILITY_MEMBERS}
    cures |= {name: f'"uses_services": ["{of}"]' for of, name in model.SERVICE_MEMBERS.items()}
    for file, facts in by_file.items():
        for kind, name, line in dict.fromkeys(facts.uses):
            if kind == "capability" and name in cures and name not in declared:
                why = f"context.capabilities.{name} will be None"
                hint = f"Add {cures[name]} to {model.FILE}."
                report.warning("capability-missing", why, file=file, line=line, hint=hint)
