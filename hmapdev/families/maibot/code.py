"""What a plugin's code and config.toml show that MaiBot or hmapdev would trip over."""

import re
import tomllib
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hmapdev.base.errors import HmapError
from hmapdev.base.text import decode_text
from hmapdev.families.maibot.facts import LIFECYCLE, Fact
from hmapdev.families.maibot.hooks import HOOKS, NEVER_FIRED
from hmapdev.families.maibot.model import FILE
from hmapdev.project.model import Project
from hmapdev.project.problems import Report

CONFIG = "config.toml"
# What MaiBot's guide puts in `capabilities`, where it grants nothing.
GUIDES_CAPABILITY = "send_message"

_UNSUPPORTED_CALLS = ("market.", "webui.", "maisaka.reply.", "maisaka.context.resolve_image")
_FIRED_EVENTS = ("on_start", "on_stop", "on_message")
_ERRORS = ("hook-unknown", "hook-policy", "pattern")


class Finding(NamedTuple):
    code: str
    why: str
    hint: str = ""


def check_code(project: Project, by_file: dict[str, list[Fact]], granted: list[str]) -> None:
    report = project.report
    if GUIDES_CAPABILITY in granted:
        why = f"{GUIDES_CAPABILITY} grants nothing in MaiBot; here it stands for every send.*"
        hint = 'List each call that the plugin makes, such as "send.text".'
        report.warning("capability-alias", why, file=FILE, field="capabilities", hint=hint)
    defined: dict[str, tuple[str, int]] = {}
    is_whole = "plugin.py" in project.files
    for file, fact, text in _resolved(by_file):
        if fact.kind == "defines":
            defined[text] = file, fact.line
        elif fact.kind == "unreadable":
            is_whole = False  # It has been reported, and may define anything.
        elif finding := _judge(fact, text, granted):
            complain = report.guess if finding.code in _ERRORS else report.warning
            complain(finding.code, finding.why, file=file, line=fact.line, hint=finding.hint)
    if is_whole:
        _check_definitions(defined, report)
    if (project.root / CONFIG).is_file():
        has_version = {"config_model", "config_version"} <= defined.keys()
        _check_config(project.root / CONFIG, has_version, report)


def _resolved(by_file: dict[str, list[Fact]]) -> Iterator[tuple[str, Fact, str]]:
    """Each fact with its text. A constant counts if it has one value, in its file or in all."""
    constants: dict[tuple[str, str], set[str]] = defaultdict(set)
    for file, facts in by_file.items():
        for fact in facts:
            if fact.kind == "constant" and fact.text is not None:
                constants[file, fact.name].add(fact.text)
                constants["", fact.name].add(fact.text)
    for file, facts in by_file.items():
        for fact in facts:
            if fact.text is not None:
                yield file, fact, fact.text
            elif len(values := constants[file, fact.name] or constants["", fact.name]) == 1:
                yield file, fact, next(iter(values))


def _judge(fact: Fact, text: str, granted: list[str]) -> Finding | None:
    name = text.strip()
    match fact.kind:
        case "calls":
            return _judge_call(name, granted)
        case "pattern":
            return _judge_pattern(text)
        case "hook" if name not in HOOKS:
            return Finding("hook-unknown", f"MaiBot has no hook {name}, and refuses the plugin")
        case "aborts" if name in HOOKS and not HOOKS[name].can_abort:
            why = f"{name} cannot abort, so MaiBot refuses that error_policy"
            return Finding("hook-policy", why, "Use skip or log.")
        case "hook" | "event" if name in NEVER_FIRED or name not in (*HOOKS, *_FIRED_EVENTS):
            why = f"the {fact.kind} {name} is never fired here"
            return Finding("never-fired", why, "A test can fire it.")
        case "skipped":
            return Finding("unsupported", f"a {name} is for MaiBot itself, and is skipped here")
    return None


def _judge_call(name: str, granted: list[str]) -> Finding | None:
    if name.startswith(_UNSUPPORTED_CALLS):
        return Finding("unsupported", f"ctx.{name} is not supported, and will fail")
    is_by_alias = name.startswith("send.") and GUIDES_CAPABILITY in granted
    if name in granted or name == "api.replace_dynamic" or is_by_alias:
        return None
    hint = f'Add "{name}" to the capabilities in {FILE}.'
    return Finding("capability-undeclared", f"{name} will be denied", hint)


def _judge_pattern(pattern: str) -> Finding | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        return Finding("pattern", f"the command's pattern is not valid: {error}")
    return None


def _check_definitions(defined: dict[str, tuple[str, int]], report: Report) -> None:
    for name in LIFECYCLE:
        if name not in defined:
            report.guess(
                "entry", f"MaiBot refuses a plugin without {name}()", subject=name, file="plugin.py"
            )
    if "config_model" in defined and "config_version" not in defined:
        why = "MaiBot parks a plugin whose config has no plugin.config_version; here it runs"
        hint = "Give the model a section `plugin` with a field `config_version`."
        file, line = defined["config_model"]
        report.warning("config-version", why, file=file, line=line, hint=hint)


def _check_config(path: Path, needs_version: bool, report: Report) -> None:
    """These are warnings, since the file may be the author's own and in no bundle."""
    hint = "The plugin does not load with this file."
    try:
        config = tomllib.loads(decode_text(path.read_bytes(), CONFIG))
    except HmapError as error:
        why = "this is not UTF-8; save it as UTF-8"
        report.warning("config-file", why, file=CONFIG, line=error.line, hint=hint)
        return
    except (ValueError, RecursionError) as error:
        report.warning("config-file", str(error), file=CONFIG, hint=hint)
        return
    section = config.get("plugin")
    has_version = isinstance(section, dict) and section.get("config_version")
    if config and needs_version and not has_version:
        report.warning("config-file", "it has no plugin.config_version", file=CONFIG, hint=hint)
