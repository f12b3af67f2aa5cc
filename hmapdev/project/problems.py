"""What checks find. Nothing stops at the first problem: all go into one `Report`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypedDict, Unpack

from hmapdev.base.errors import HmapError, UsageError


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

    def add(self, problem: Problem) -> None:
        self._found[problem] = None

    def error(self, code: str, message: str, **details: Unpack[_Details]) -> None:
        self.add(Problem("error", code, message, **details))

    def warning(self, code: str, message: str, **details: Unpack[_Details]) -> None:
        self.add(Problem("warning", code, message, **details))

    @contextmanager
    def catching(self, code: str, *, file: str = "", field: str = "") -> Iterator[None]:
        """Record a failure of the block as an error, and carry on after it."""
        try:
            yield
        except UsageError:
            raise
        except CheckError:
            pass  # Its problems are here already.
        except HmapError as error:
            file = error.file or file
            self.error(code, error.reason, file=file, line=error.line, field=field, hint=error.hint)

    def stop_on_errors(self) -> None:
        if self.errors:
            raise CheckError("\n".join(map(str, self.errors)))


class CheckError(HmapError):
    """Work stopped at errors that are already in the report. Its text lists them all."""
