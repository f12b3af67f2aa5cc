"""A Lua project: its files, the names that `require` knows them by, and what is wrong in them."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from hmapdev.base.found import File
from hmapdev.base.lupa import require_lupa
from hmapdev.base.text import decode_text
from hmapdev.project.problems import Report

MAIN = "main.lua"

# `channel` is gopher-lua's own, and the build provides `sdk`.
_PROVIDED = {"_G", "channel", "coroutine", "debug", "io", "math", "os", "package", "sdk"}
_PROVIDED |= {"string", "table"}
_TOKEN = re.compile(
    r"""(?:--)?\[(=*)\[.*?\]\1\] | --[^\n]* | "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*'
    | (?<![\w.:])require\s*(?:\(\s*)?(["'])(?P<module>[\w./-]+)\2(?!\s*\.\.)""",
    re.VERBOSE | re.DOTALL,
)


def read_sources(files: Mapping[str, File], report: Report) -> dict[str, str]:
    """The code, by file. A root `sdk.lua` is upstream's offline mock, and is no part of it."""
    sources = {}
    for name, file in files.items():
        if (
            name.endswith(".lua")
            and name != "sdk.lua"
            and not name.startswith(("rawfile/", "skill/"))
        ):
            sources[name] = ""
            with report.catching("syntax", file=name):
                text = decode_text(Path(file.path).read_bytes(), name)
                sources[name] = f"--{text}" if text.startswith("#") else text
    return sources


def module_names(files: Iterable[str]) -> dict[str, str]:
    """The file for each name. The search is `?.lua`, `?/init.lua`, and both in `thirdpart/`."""
    found: dict[str, str] = {}
    modules = sorted(set(files) - {MAIN})
    for pattern in (r"(.+)", r"(.+)/init", r"thirdpart/(.+)", r"thirdpart/(.+)/init"):
        for file in modules:
            if match := re.fullmatch(pattern, file.removesuffix(".lua")):
                found.setdefault(match[1].replace("/", "."), file)
                found.setdefault(match[1], file)
    return found


def check_sources(sources: Mapping[str, str], report: Report) -> None:
    if MAIN not in sources:
        report.error("entry", "is missing or ignored", file=MAIN)
    known = _PROVIDED | module_names(sources).keys()
    with report.catching("build"):
        require_lupa()
        from lupa.lua51 import LuaRuntime

        from hmapdev.families.lua.pitfalls import check_pitfalls

        # The space keeps Lua from taking the text for bytecode.
        compile_error = LuaRuntime(encoding=None).eval(
            "function(text) return (select(2, loadstring(' ' .. text, '='))) end"
        )
        for name, text in sources.items():
            if error := compile_error(text.encode()):
                said = error.decode("utf-8", "replace")
                place = re.match(r":([0-9]+): (.*)", said)
                line, why = (int(place[1]), place[2]) if place else (None, said)
                report.error("syntax", why, file=name, line=line, hint="The kernel runs Lua 5.1.")
            else:
                _check_requires(name, text, known, report)
                check_pitfalls(name, text, report)


def _check_requires(name: str, text: str, known: set[str], report: Report) -> None:
    # A library may name modules that it loads only on request.
    for token in _TOKEN.finditer(text):
        if (module := token["module"]) and module not in known:
            report.guess(
                "import-missing",
                f"the project has no module {module}",
                subject=module,
                is_error=name == MAIN,
                file=name,
                line=text.count("\n", 0, token.start()) + 1,
                hint="Copy it into thirdpart/, and see that no rule ignores it. "
                "If it is optional, use pcall(require, ...).",
            )
