"""Print results to stdout and everything else to stderr."""

import json
import os
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, TextIO

import typer

JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

_CONTROLS = [code for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\n\t"]
_VISIBLE = {code: f"\\u{code:04x}" for code in _CONTROLS}


def printable(text: str) -> str:
    """Spell out control characters, so that nobody's text can drive the terminal."""
    return text.translate(_VISIBLE)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def short_path(path: os.PathLike[str]) -> str:
    """The shorter way to name a file from here."""
    return min(os.fspath(path), os.path.relpath(path), key=len)


def result(text: str) -> None:
    _write_line(printable(text), sys.stdout)


def result_json(value: Any) -> None:
    result(json.dumps(value, ensure_ascii=False, indent=2, default=str))


def report(value: Any, text: str, as_json: bool) -> None:
    """A command's result, in the form that was asked for."""
    if as_json:
        result_json(value)
    else:
        result(text)


def note(text: str) -> None:
    _write_line(printable(text), sys.stderr)


def warning(message: str, hint: str = "") -> None:
    _write_line(labelled("warning", message, hint), sys.stderr)


def error(message: str, hint: str = "") -> None:
    _write_line(labelled("error", message, hint), sys.stderr)


def _write_line(text: str, stream: TextIO) -> None:
    # One write: the log's thread could come between a text and its line break.
    print(f"{text}\n", end="", file=stream, flush=True)


def labelled(label: str, message: str, hint: str = "") -> str:
    if sys.stderr.isatty() and not os.environ.get("NO_COLOR"):
        label = typer.style(label, fg="red" if label == "error" else "yellow", bold=True)
    lines = "\n  ".join([message, *hint.splitlines()])
    return f"{label}: {printable(lines)}"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns that line up in Chinese too. Rich would take longer to load than most commands."""
    lines = [[" ".join(printable(str(cell)).split()) for cell in row] for row in (headings, *rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, widths, strict=True)
        print("  ".join(cell + " " * (width - _width(cell)) for cell, width in cells).rstrip())
    sys.stdout.flush()


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)
