"""The folder where a runtime keeps everything."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from hmapdev.base.documents import parse_json, parse_versioned, require_format
from hmapdev.base.errors import HmapError
from hmapdev.base.files import locked, replacing, write_atomic
from hmapdev.base.locations import HOME_MARKER
from hmapdev.runtime.config import Config, Secrets
from homeagent.wire.frames import Json

Document = TypeVar("Document", Config, Secrets)

FORMAT = 1


def default_home() -> Path:
    return Path(os.environ.get("HMAPDEV_HOME") or Path.home() / ".homeagent/hmapdev/home")


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.plugins = self.path / "plugins"
        self.data = self.path / "data"
        # Each plugin's own HOME and TMPDIR.
        self.private = self.path / "private"
        # One copy of the SDKs and packages that bundles carry.
        self.packages = self.path / "packages"
        self.logs = self.path / "logs"
        self.database = self.path / "runtime.db"
        self.config_file = self.path / "config.json"
        self.secrets_file = self.path / "secrets.json"
        # Where the running runtime takes management requests.
        self.address_file = self.path / ".address"
        # Upgrades in progress, and copies to fall back on.
        self.work = self.path / ".work"
        self.spares = self.work / "spare"
        # The local files of plugins that were removed, until they are installed again.
        self.removed = self.path / "removed"

    @contextmanager
    def occupied(self) -> Iterator[None]:
        """Make the home if need be, and keep other runtimes out of it."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(self.path, wait=False))
            except BlockingIOError:
                raise HmapError(
                    f"another runtime is using {self.path}",
                    hint="Stop it, or choose another folder with --home.",
                ) from None
            marker = self.path / HOME_MARKER
            if marker.exists():
                parse_versioned(marker.read_bytes(), marker, FORMAT)
            else:
                write_atomic(marker, json.dumps({"format": FORMAT}).encode())
            for folder in (self.plugins, self.data, self.work):
                folder.mkdir(exist_ok=True)
            yield

    def config(self) -> Config:
        return _read(self.config_file, Config)

    def secrets(self) -> Secrets:
        return _read(self.secrets_file, Secrets)

    def edit_secrets(self, edit: Callable[[Json], object]) -> None:
        """Change the file as it is on disk, keeping the keys that we do not know."""
        document = _document(self.secrets_file)
        edit(document)
        text = json.dumps({"version": FORMAT} | document, ensure_ascii=False, indent=2) + "\n"
        with replacing(self.secrets_file.resolve(), mode=0o600) as file:
            file.write(text.encode())
            # Unlike a bundle, this cannot be made again after a power cut.
            file.flush()
            os.fsync(file.fileno())


def _document(path: Path) -> Json:
    document = parse_json(path.read_bytes(), path) if path.exists() else {}
    if not isinstance(document, dict):
        raise HmapError(f"{path}: must be a JSON object")
    return document


def _read(path: Path, kind: type[Document]) -> Document:
    given = {key: value for key, value in _document(path).items() if value is not None}
    try:
        document = msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        raise HmapError(f"{path}: {error}") from None
    require_format(document.version, FORMAT, path)
    return document
