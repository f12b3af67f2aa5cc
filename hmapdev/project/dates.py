"""The dates as of which a project's packages are chosen."""

import re
from typing import Literal, Self

import msgspec

from hmapdev.project.packages import package_name


class Dates(msgspec.Struct, frozen=True, omit_defaults=True):
    """Files that were uploaded later are not chosen. Each is a value of uv's `exclude-newer`."""

    every: str | Literal[False] = ""
    packages: dict[str, str | Literal[False]] = {}

    def overridden_by(self, *others: Self) -> "Dates":
        every, packages = self.every, dict(self.packages)
        for other in others:
            every = every if other.every == "" else _moment(other.every)
            packages |= {package_name(key): _moment(each) for key, each in other.packages.items()}
        return Dates(every, dict(sorted(packages.items())))

    @property
    def uv_options(self) -> list[str]:
        every = [f"--exclude-newer={self.every}"] if self.every else []
        pairs = (f"{name}={date or 'false'}" for name, date in self.packages.items())
        return [*every, *(f"--exclude-newer-package={pair}" for pair in pairs)]


def _moment(given: object) -> str | Literal[False]:
    """uv would end a day by this machine's time zone, and so choose otherwise on another."""
    if given is False:
        return False
    return f"{given}T23:59:59Z" if re.fullmatch(r"\d{4}-\d\d-\d\d", str(given)) else str(given)
