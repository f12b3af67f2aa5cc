"""`hmapdev inspect`."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from hmapdev.cli import output

# With the facts above them, this many rows fill a screen.
_MOST_ROWS = 12


def command(
    bundle: Annotated[Path, typer.Argument(help="A .hmap file.")],
    files: Annotated[
        bool, typer.Option("--files", help="List every package and every file.")
    ] = False,
    start: Annotated[
        bool,
        typer.Option("--start", help="Start it in the sandbox, and list what it offers."),
    ] = False,
    as_json: output.JsonOption = False,
) -> None:
    """Show what a bundle is, what it needs, and what takes its room."""
    from hmapdev.bundle.reader import open_bundle
    from hmapdev.bundle.summary import summarise

    with open_bundle(bundle) as opened:
        report = summarise(opened)
        violations = [*opened.violations(), *opened.cautions()]
    if start:
        from uvloop import run

        report |= run(_offers(bundle, report["manifest"]["name"]))
    if as_json:
        output.result_json(report | {"problems": [each._asdict() for each in violations]})
        return
    lines = [*_facts(report), "", *_parts(report, shortened=not files)]
    if start:
        lines += _offer_lines(report)
    if files:
        rows = (
            (file, file["name"] + ("*" if file["executable"] else "")) for file in report["files"]
        )
        lines += ["", *_columns("File", rows)]
    output.result("\n".join(lines))
    for violation in violations:
        output.warning(str(violation), violation.hint)


async def _offers(bundle: Path, name: str) -> dict[str, Any]:
    """It runs in a home that is thrown away, with none of the user's settings or keys."""
    from hmapdev.cli import launching
    from hmapdev.workbench.offers import offers_of

    async with launching.workbench(None, hidden=("status", "stage", "send")) as bench:
        await launching.start(bench, [bundle.absolute()], {})
        return await offers_of(bench.runtime, name)


def _offer_lines(report: dict[str, Any]) -> Iterator[str]:
    sections = {
        "Tools": [
            (f"{tool['name']}({', '.join(tool['arguments'])})", tool["description"])
            for tool in report["tools"]
        ],
        "Commands": [(each["name"], each["description"]) for each in report["commands"]],
        "Settings": [(_setting(each), each["description"]) for each in report["settings"]],
    }
    for heading, rows in sections.items():
        yield from ("", heading if rows else f"{heading}: none")
        for name, description in rows:
            summary = description.strip().partition("\n")[0]
            yield f"  {' '.join(name.split())}  {summary}".rstrip()


def _setting(setting: dict[str, Any]) -> str:
    marks = [mark for mark in ("required", "secret") if setting[mark]]
    default = json.dumps(setting["default"], ensure_ascii=False)
    return f"{setting['key']} ({', '.join(marks)})" if marks else f"{setting['key']} = {default}"


def _facts(report: dict[str, Any]) -> list[str]:
    from hmapdev.bundle.needs import HostNeeds
    from hmapdev.bundle.rules import human_size

    manifest = report["manifest"]
    signature = f"key {report['signer']}" if report["signer"] else "invalid"
    facts = {
        "Plugin": f"{manifest['name']} {manifest['version']}",
        "About": manifest["description"],
        "Entry": manifest["entry"],
        "Runs on": ", ".join(report["targets"]) or "any platform",
        "Needs": str(HostNeeds(**report["needs"])),
        "Uses": ", ".join(manifest["capabilities"]),
        "SDK": manifest["sdk"],
        "Made by": f"hmapdev {report['hmapdev']}" if report["hmapdev"] else "another tool",
        "Signature": signature if report["signed"] else "none",
        "Size": f"{human_size(report['size'])}, "
        f"{human_size(report['unpacked_size'])} unpacked, {len(report['files']):,} files",
    }
    # A bundle's own text must not be able to add lines that look like ours.
    return [f"{label:<10} {' '.join(text.split())}" for label, text in facts.items() if text]


def _parts(report: dict[str, Any], *, shortened: bool) -> Iterator[str]:
    packages = sorted(report["packages"], key=lambda each: each["packed_size"], reverse=True)
    shown = _MOST_ROWS - 3 if shortened and len(packages) > _MOST_ROWS - 2 else len(packages)
    rows = []
    for package in packages[:shown]:
        parents = f", for {', '.join(package['needed_by'])}" if package["needed_by"] else ""
        rows.append((package, f"{package['name']} {package['version']}{parents}"))
    if rest := packages[shown:]:
        total = {key: sum(package[key] for package in rest) for key in ("size", "packed_size")}
        rows.append((total, f"{len(rest)} smaller packages, which --files lists"))
    if carried := report["interpreter"]:
        rows.append((carried, f"Python {carried['version']}"))
    rows.append((report["own_files"], "the plugin's own files"))
    if report["support_files"]["size"]:
        rows.append((report["support_files"], "what hmapdev adds"))
    return _columns("Part", rows)


def _columns(heading: str, rows: Iterable[tuple[dict[str, int], str]]) -> Iterator[str]:
    """Plain columns, since Rich takes seconds over a table of thousands of files."""
    from hmapdev.bundle.rules import human_size

    yield f"{'Size':>10} {'Packed':>10}  {heading}"
    for sizes, name in rows:
        size, packed = human_size(sizes["size"]), human_size(sizes["packed_size"])
        yield f"{size:>10} {packed:>10}  {' '.join(name.splitlines())}"
