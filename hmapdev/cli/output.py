"""Print results to stdout and everything else to stderr.

Rich is imported only for tables and progress bars: it costs more than a small build.
"""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer

JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

_CONTROLS = [code for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\n\t"]
_VISIBLE = {code: f"\\u{code:04x}" for code in _CONTROLS}


def printable(text: str) -> str:
    """Spell out control characters, so that nobody's text can drive the terminal."""
    return text.translate(_VISIBLE)


def result(text: str) -> None:
    print(printable(text), flush=True)


def result_json(value: Any) -> None:
    result(json.dumps(value, ensure_ascii=False, indent=2, default=str))


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def warning(message: str, hint: str = "") -> None:
    _labelled("warning", "yellow", message, hint)


def error(message: str, hint: str = "") -> None:
    _labelled("error", "red", message, hint)


def _labelled(label: str, colour: str, message: str, hint: str) -> None:
    if sys.stderr.isatty() and not os.environ.get("NO_COLOR"):
        label = typer.style(label, fg=colour, bold=True)
    lines = "\n  ".join([message, *hint.splitlines()])
    print(f"{label}: {printable(lines)}", file=sys.stderr, flush=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    grid = Table(*(Column(name, overflow="fold") for name in headings), box=None, pad_edge=False)
    for row in rows:
        grid.add_row(*(Text(printable(str(cell))) for cell in row))
    # A pipe has no width to wrap at.
    Console(width=None if sys.stdout.isatty() else 10_000).print(grid)
