"""One requirement, and the lines of a requirements file."""

import re
from collections.abc import Iterator
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

from hmapdev.project.packages import package_name

REQUIREMENTS = "requirements.txt"

COMMENT = re.compile(r"(^|\s)#.*")
_HASHES = re.compile(r"\s--hash[= ]\s*\S+")
_PARTS = re.compile(r"([\w.-]*)\s*(?:\[([^]]*)\])?\s*(.*?)(\s*;.*)?\Z", re.DOTALL)
_PATH = re.compile(r"((?:\.|/|file:|[\w.-]+/).*?)(?:\[([^]]*)\])?(\s*;.*)?")
_FILE_ADDRESS = re.compile(r"(?i)(?:git\+)?file:(?://[^/]*)?([^#?]*)")
# uv takes what has no scheme that it knows for a path.
_REMOTE_ADDRESS = re.compile(r"(git\+)?https?://|git\+(ssh|git)://")
# Most are this plain, and importing `packaging` would take a fifth of a small build's time.
_PLAIN = re.compile(
    r"[a-zA-Z\d]+([._-][a-zA-Z\d]+)*((>=|==|<)\d+(\.\d+)*(,<\d+(\.\d+)*)?)?", re.ASCII
)


class Listed(NamedTuple):
    """A requirement's parts, each as its author wrote it."""

    name: str
    extras: tuple[str, ...] = ()
    versions: str = ""
    """Bounds, or `@` and an address."""
    marker: str = ""
    """With its semicolon."""

    @classmethod
    def parse(cls, requirement: str) -> Self:
        """A bare path, which pip takes too, has no name."""
        if bare := _PATH.fullmatch(requirement.strip()):
            name, (place, extras, marker) = "", bare.groups("")
            versions = f"@ {place if place.startswith('file:') else quote(place)}"
        else:
            name, extras, versions, marker = _PARTS.findall(requirement.strip())[0]
        if versions.startswith("("):  # An old spelling, which not every list can hold.
            versions = versions.strip("()")
        return cls(name, tuple(extras.replace(",", " ").split()), versions, marker)

    def __str__(self) -> str:
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        space = " " if self.address else ""
        return f"{self.name}{extras}{space}{self.versions}{self.marker}"

    @property
    def address(self) -> str:
        return self.versions[1:].strip() if self.versions.startswith("@") else ""

    @property
    def path(self) -> str:
        """Where on this machine its address leads, if it does."""
        if local := _FILE_ADDRESS.match(self.address):
            return unquote(local[1]) or "/"
        return "" if _REMOTE_ADDRESS.match(self.address) else unquote(self.address)

    @property
    def is_relative(self) -> bool:
        return bool(self.path) and not self.path.startswith("/")

    def at(self, path: str) -> Self:
        return self._replace(versions=f"@ {quote(path if path[0] in './' else f'./{path}')}")

    @property
    def identity(self) -> tuple[str, str]:
        """A package may be listed once for each marker."""
        return package_name(self.name), "".join(self.marker.replace('"', "'").split())


def flaw_in(requirement: str) -> str:
    """How a text that is no requirement should be written, or nothing if it is one."""
    if _PLAIN.fullmatch(requirement):
        return ""
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        Requirement(requirement)
    except InvalidRequirement:
        if "://" in requirement:
            return f'Put the package\'s name before an address: "NAME @ {requirement}".'
    else:
        if requirement.isprintable():
            return ""
    return 'Write it as pip does: "httpx>=0.28".'


def logical_lines(text: str) -> Iterator[tuple[range, str]]:
    """Each line without its comment and hashes, and the numbers of the lines that it spans."""
    pending, first = "", 1
    for number, line in enumerate([*text.splitlines(), ""], 1):
        pending += COMMENT.sub("", line).rstrip()
        if pending.endswith("\\"):
            pending = pending[:-1]
            continue
        if pending:
            yield range(first, number + 1), _HASHES.sub("", pending).strip()
        pending, first = "", number + 1
