"""Broken rules, gathered so that all can be shown at once."""

from collections.abc import Sequence
from typing import NamedTuple

from hmapdev.base.errors import HmapError

_SHOWN = 20


class Violation(NamedTuple):
    """`code` is stable, for scripts. `file` is empty when the whole bundle is at fault."""

    code: str
    file: str
    message: str
    hint: str = ""

    def __str__(self) -> str:
        return f"{self.file}: {self.message}" if self.file else self.message


class BundleError(HmapError):
    def __init__(self, violations: Sequence[Violation], heading: str = "") -> None:
        lines = [str(violation) for violation in violations[:_SHOWN]]
        if len(violations) > _SHOWN:
            lines.append(f"and {len(violations) - _SHOWN:,} more")
        hints = dict.fromkeys(violation.hint for violation in violations if violation.hint)
        message = "\n  ".join([f"{heading}:", *lines] if heading else lines)
        super().__init__(message, hint="\n".join(hints))
        self.violations = list(violations)


def enforce(violations: Sequence[Violation], heading: str = "") -> None:
    if violations:
        raise BundleError(violations, heading)
