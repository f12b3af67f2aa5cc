from pathlib import Path
from typing import Annotated

import typer

from hmapdev.base.errors import UsageError
from hmapdev.cli import output
from hmapdev.families.registry import FAMILIES, family_with, open_project
from hmapdev.project.built_ins import check_name
from hmapdev.project.problems import Report

_TEMPLATES = sorted({template for family in FAMILIES for template in family.templates})


def command(
    name: Annotated[str, typer.Argument(help="The plugin's name, and its new folder's.")],
    go: Annotated[bool, typer.Option("--go", help="Write it in Go.")] = False,
    lua: Annotated[bool, typer.Option("--lua", help="Write it in Lua.")] = False,
    template: Annotated[str, typer.Option(help=f"One of: {', '.join(_TEMPLATES)}.")] = "basic",
    sdk: Annotated[
        str | None, typer.Option(metavar="VERSION", help="The SDK to pin, if not the active one.")
    ] = None,
    as_json: output.JsonOption = False,
) -> None:
    """Start a project that builds and passes its own test.

    basic     tools for HomeAgent's agent, also in Go or Lua
    chat      commands for a QQ bot that hmapdev runs: a group plugin
    qq        HomeAgent's link to QQ through NapCat, also in Go
    xiaoqing  a plugin for XiaoQing
    maibot    a plugin for MaiBot
    nonebot   a set of NoneBot 2 plugins
    """
    from hmapdev.project.scaffold import create

    if go and lua:
        raise UsageError("--go and --lua exclude each other")
    language = "go" if go else "lua" if lua else "python"
    skeleton = create(Path.cwd(), name, family_with(template, language), template, sdk)
    report = Report()
    check_name(open_project(Path(name), Report()).manifest.name, report)
    for problem in report:
        output.warning(problem.headline, problem.hint)
    if as_json:
        path = Path.cwd() / name
        output.result_json({"name": name, "path": path, "language": language, "template": template})
    else:
        output.result(f"Created {name}")
        output.note(f"Next:\n  cd {name}\n  {skeleton.next_step}")
