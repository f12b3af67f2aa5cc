"""What checks find. Nothing stops at the first problem: all go into one `Report`."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self, TypedDict, Unpack

from hmapdev.base.errors import HmapError, UsageError

# A project has no say in these, which concern whoever builds it.
_FOR_THE_USER = ("dependency-unconfined",)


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
        # Each with what it is about, or with None if it cannot be overruled.
        self._found: dict[Problem, str | None] = {}
        self.ignored: Collection[str] | None = None
        """A project's `ignore_checks`, once one is open."""
        self.trusts_author = False
        """For a finished bundle, whose author may have overruled any guess."""

    def __iter__(self) -> Iterator[Problem]:
        for problem, subject in self._found.items():
            if subject is None or not self.ignores(problem.code, subject, problem.file):
                yield problem

    def ignores(self, code: str, *subjects: str) -> bool:
        return any(
            each in (self.ignored or ()) for each in (code, *(f"{code}:{s}" for s in subjects))
        )

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self if problem.severity == "error"]

    @property
    def warnings(self) -> list[Problem]:
        return [problem for problem in self if problem.severity == "warning"]

    def error(self, code: str, message: str, **details: Unpack[_Details]) -> None:
        self._found[Problem("error", code, message, **details)] = None

    def warning(self, code: str, message: str, **details: Unpack[_Details]) -> None:
        subject = None if code in _FOR_THE_USER else ""
        self._found[Problem("warning", code, message, **details)] = subject

    def guess(
        self,
        code: str,
        message: str,
        *,
        subject: str = "",
        is_error: bool = True,
        **details: Unpack[_Details],
    ) -> None:
        """A finding that the author may know better than, such as a module that seems missing."""
        is_error = is_error and not self.trusts_author
        problem = Problem("error" if is_error else "warning", code, message, **details)
        if self.ignored is not None:
            entry = ":".join(filter(None, [code, subject or problem.file]))
            way_out = f'If it is as it should be, add "{entry}" to "ignore_checks" in plg.json.'
            problem = problem._replace(hint=f"{problem.hint}\n{way_out}".strip())
        self._found[problem] = subject

    def include(self, other: Self, folder: str) -> None:
        """Take in the problems of the files in another folder."""
        for problem, subject in other._found.items():
            self._found[problem._replace(file=f"{folder}/{problem.file}")] = subject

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
