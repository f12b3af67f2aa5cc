"""What checks find. Nothing stops at the first problem: all go into one `Report`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypedDict, Unpack

from hmapdev.base.errors import HmapError, UsageError

# How an error that is about one file begins: `plg.json:3:14: `.
_PLACE = r"([^\s:]*\.[^\s:]+)(?::(\d+))?(?::\d+)?: "


class Problem(NamedTuple):
    severity: str
    code: str
    message: str
    file: str = ""
    line: int | None = None
    field: str = ""
    hint: str = ""

    @property
    def headline(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return ": ".join(filter(None, [place, self.field, f"{self.message} [{self.code}]"]))

    def __str__(self) -> str:
        return "\n  ".join([self.headline, *self.hint.splitlines()])


class _Details(TypedDict, total=False):
    file: str
    line: int | None
    field: str
    hint: str


class Report:
    """Problems in the order found, each once. A code never changes its meaning."""

    def __init__(self) -> None:
        self._found: dict[Problem, None] = {}

    def __iter__(self) -> Iterator[Problem]:
        return iter(self._found)

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self if problem.severity == "error"]

    @property
    def warnings(self) -> list[Problem]:
        return [problem for problem in self if problem.severity == "warning"]

    def error(self, code: str, message: str, **details: Unpack[_Details]) -> None:
        self._found[Problem("error", code, message, **details)] = None

    def warning(self, code: str, message: str, **details: Unpack[_Details]) -> None:
        self._found[Problem("warning", code, message, **details)] = None

    @contextmanager
    def catching(self, code: str, *, file: str = "", field: str = "") -> Iterator[None]:
        """Record a failure of the block as an error, and carry on after it."""
        try:
            yield
        except HmapError as error:
            if isinstance(error, UsageError):
                raise
            if not isinstance(error, CheckError):
                message, line = error.message, None
                if place := re.match(_PLACE, message):
                    message = message[place.end() :]
                    file, line = place[1], int(place[2]) if place[2] else None
                self.error(code, message, file=file, line=line, field=field, hint=error.hint)

    def stop_on_errors(self) -> None:
        if self.errors:
            raise CheckError("\n".join(map(str, self.errors)))


class CheckError(HmapError):
    """Work stopped at errors that are already in the report. Its text lists them all."""
