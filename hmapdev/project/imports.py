"""Follow the imports of a project's Python files, to learn what it needs from outside."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hmapdev.base.found import File
from hmapdev.base.pythons import NEWEST_MINOR, OLDEST_MINOR, minor_of
from hmapdev.project.ignore import is_raw
from hmapdev.project.memo import remembering
from hmapdev.project.module_graph import Import as Import
from hmapdev.project.module_graph import ModuleGraph, how_to_keep
from hmapdev.project.problems import Report
from hmapdev.project.syntax import Parsed, flaw_under, parse_file


class Limit(NamedTuple):
    """Something in the code that only Python 3.`first` to 3.`last` has."""

    what: str
    file: str
    line: int | None
    first: int
    last: int


class Scan(NamedTuple):
    imports: list[Import]
    minor: int
    """The oldest Python 3 that the code is seen to run on."""
    limits: Sequence[Limit] = ()
    standard: Sequence[Import] = ()
    """The imports of the standard library, which `imports` leaves out."""


def scan_code(
    root: Path,
    files: Mapping[str, File],
    report: Report,
    *,
    entries: Sequence[str],
    packages: Collection[str] = ("",),
    python: str | None = None,
    copied: Collection[str] = (),
) -> Scan:
    """Report bad syntax, and imports of own files that are missing or would not ship.

    `packages` are the names under which the project's folder can be imported, where "" means
    that it is on `sys.path`. `python` is the version that the code was written for.
    Files `copied` from published packages are read only if the project's own import them.
    """
    code = {
        name: file
        for name, file in files.items()
        if name.endswith(".py") and not is_raw(name) and not name.startswith("skill/")
    }
    parsed: dict[str, Parsed] = {}
    graph = ModuleGraph(root, files, packages, python, report)
    with remembering(root, "parsed", Parsed) as memo:

        def follow(pending: list[str], *, reached: bool, possible: bool) -> None:
            while pending:
                name = pending.pop()
                if name in code and name not in parsed:
                    file = code[name]
                    parsed[name] = memo.get(
                        name, file.stamp, parse_file, file.path, memo.last(name)
                    )
                    pending += graph.follow(name, parsed[name], reached=reached, possible=possible)

        follow([*entries], reached=True, possible=True)
        follow(graph.guarded, reached=False, possible=True)
        in_use = set(parsed)
        follow(
            [name for name in reversed(code) if name not in copied], reached=False, possible=False
        )
    _report_syntax(parsed, in_use, files, report, python)
    for entry in set(entries) - files.keys():
        if (root / entry).exists():
            report.error("entry", "the entry file is left out", file=entry, hint=how_to_keep(entry))
        else:
            report.error("entry", "the entry file is missing", file=entry, hint="Create it.")
    limits = [limit for name in parsed for limit in _limits(name, parsed[name], python)]
    limits = [limit for limit in limits if limit.what.partition(".")[0] not in graph.not_standard]
    limits = [
        each
        for each in limits
        if not (each.line and report.ignores("python-version", each.what, each.file))
    ]
    floor = max((limit.first for limit in limits), default=OLDEST_MINOR)
    # A file that nothing imports, such as an old script, does not rule out later Pythons.
    limits = [each for each in limits if each.last == NEWEST_MINOR or each.file in in_use]
    return Scan(graph.outside, floor, limits, graph.standard)


def _limits(name: str, parsed: Parsed, python: str | None) -> Iterator[Limit]:
    minor = minor_of(python) if parsed.error and python else parsed.minor
    if minor > OLDEST_MINOR:
        yield Limit("its syntax", name, None, minor, NEWEST_MINOR)
    for use in parsed.uses:
        yield Limit(use.name, name, use.line, use.first, use.last)


def _cure(syntax_error: str) -> str:
    if "UTF-8" in syntax_error:
        return ""
    if syntax_error.startswith(("invalid character", "invalid non-printable")):
        return "Outside strings and comments, Python needs ASCII punctuation and spaces."
    return f'If it needs a Python newer than 3.{sys.version_info.minor}, set "python" in plg.json.'


def _report_syntax(
    parsed: Mapping[str, Parsed],
    in_use: Collection[str],
    files: Mapping[str, File],
    report: Report,
    python: str | None,
) -> None:
    running = sys.version_info.minor
    for name, file in parsed.items():
        if not file.error:
            continue
        # One that nothing imports may be a template, and never be run.
        refuse = report.error if name in in_use else report.guess
        if not python or minor_of(python) <= running:
            refuse("syntax", file.error, file=name, line=file.line, hint=_cure(file.error))
        elif flaw := flaw_under(minor_of(python), files[name].path):
            refuse("syntax", flaw[0], file=name, line=flaw[1])
        else:
            why = f"Python 3.{running} cannot read this code for {python}, so it is not checked"
            hint = f"Run hmapdev on {python} to have it checked."
            report.warning("syntax-unchecked", why, file=name, line=file.line, hint=hint)


def report_missing(
    scan: Scan,
    provided: Collection[str],
    report: Report,
    hint: Callable[[str], str],
    *,
    sure: bool = True,
) -> None:
    """Report, once each, the required top-level modules that are not `provided`.

    Unless `sure` that nothing else can provide them, these are only warnings.
    """
    seen = set(provided)
    for use in scan.imports:
        if use.required and use.top not in seen:
            seen.add(use.top)
            report.guess(
                "import-missing",
                f"nothing provides the module {use.top}",
                subject=use.top,
                is_error=use.reached and sure,
                file=use.file,
                line=use.line,
                hint=hint(use.top),
            )


def report_optional(
    scan: Scan, provided: Collection[str], report: Report, hint: Callable[[str], str]
) -> None:
    """Report, once each, the modules that the plugin tries to import and will not get."""
    seen = {*provided, *(use.top for use in scan.imports if use.required and use.possible)}
    for use in scan.imports:
        if use.tried and use.possible and use.top not in seen:
            seen.add(use.top)
            report.guess(
                "import-optional",
                f"nothing provides the module {use.top}, so the plugin runs without it",
                subject=use.top,
                is_error=False,
                file=use.file,
                line=use.line,
                hint=hint(use.top),
            )


def top_modules(names: Iterable[str]) -> frozenset[str]:
    """What can be imported from a folder on `sys.path` that holds files of these names."""
    code = (name for name in names if name.endswith((".py", ".pyc", ".so")))
    return frozenset(name.partition("/")[0].partition(".")[0] for name in code)
