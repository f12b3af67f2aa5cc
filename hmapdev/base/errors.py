"""Failures that are the user's to fix, and so are shown without a traceback."""


class HmapError(Exception):
    """Says what is wrong and where; `hint` says how to fix it."""

    exit_code = 1

    def __init__(self, message: str, *, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\n{self.hint}" if self.hint else self.message


class UsageError(HmapError):
    """The command line itself is wrong."""

    exit_code = 2
