"""The folder where a runtime keeps everything."""

import asyncio
import json
import shlex
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from hmapdev.base.documents import parse_versioned, require_format
from hmapdev.base.errors import HmapError
from hmapdev.base.files import locked, write_atomic
from hmapdev.base.locations import ADDRESS_FILE, HOME_MARKER, SECRETS_FILE, default_home
from hmapdev.runtime.home import trees
from hmapdev.runtime.home.config import Config, Secrets
from hmapdev.runtime.home.documents import DOCUMENT_FORMAT, edit_object, read_object
from homeagent.wire.frames import Json

Document = TypeVar("Document", bound=Config | Secrets)

FORMAT = 2


class Home:
    def __init__(self, path: Path, *, is_temporary: bool = False) -> None:
        self.path = path.absolute()
        self.is_temporary = is_temporary
        self.plugins = self.path / "plugins"
        self.data = self.path / "data"
        # Each plugin's own HOME and TMPDIR.
        self.private = self.path / "private"
        # One copy of the SDKs and packages that bundles carry.
        self.packages = self.path / "packages"
        self.logs = self.path / "logs"
        self.database = self.path / "runtime.db"
        self.config_file = self.path / "config.json"
        self.secrets_file = self.path / SECRETS_FILE
        self.address_file = self.path / ADDRESS_FILE
        self.trusted = self.path / "trusted"
        self.versions = self.path / "versions"
        self.snapshots = self.path / "snapshots"
        # Changes in progress.
        self.work = self.path / ".work"
        self.undo = self.work / "undo"
        self.scratch = self.work / "scratch"
        # A running home's copy of itself, while `hmapdev backup` packs it.
        self.backup = self.work / "backup"
        self.restoring = self.path / ".restoring"
        # The local files of plugins that were removed, until they are installed again.
        self.removed = self.path / "removed"
        self._deleter = ThreadPoolExecutor(1)

    @property
    def start_hint(self) -> str:
        option = "" if self.path == default_home() else f" --home {shlex.quote(str(self.path))}"
        return f"To start the runtime: hmapdev run{option}"

    def record_file(self, plugin: str) -> Path:
        return self.versions / plugin / "record.json"

    @asynccontextmanager
    async def scratch_folder(self, *, wait: bool = False) -> AsyncIterator[Path]:
        """On the plugins' own disk, so that moving out of it is atomic.

        Deleting is slow on many disks, so it is waited for only if asked, or after a failure,
        whose cause may be a full disk. What cannot be deleted is left for the next runtime.
        """
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        try:
            yield folder
        except BaseException:
            wait = True
            raise
        finally:
            deleting = self._deleter.submit(trees.remove, folder)
            if wait:
                with suppress(OSError):
                    await asyncio.wrap_future(deleting)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Make the folder if need be, and keep runtimes out of it."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(self.path, wait=False))
            except BlockingIOError:
                raise HmapError(
                    f"another runtime is using {self.path}",
                    hint="Stop that `hmapdev run`, `dev` or `mcp`, or choose another --home.",
                ) from None
            yield

    def require_restored(self) -> None:
        if self.restoring.exists():
            raise HmapError(
                f"a restore into {self.path} was cut short", hint="Run `hmapdev restore` again."
            )

    @contextmanager
    def occupied(self) -> Iterator[None]:
        """Make the home if need be, and keep other runtimes out of it."""
        with self.locked(), self._deleter:
            self.require_restored()
            # A killed runtime leaves its address behind, and a copied home has the original's.
            self.address_file.unlink(missing_ok=True)
            marker = self.path / HOME_MARKER
            found = parse_versioned(marker.read_bytes(), marker, FORMAT) if marker.exists() else {}
            if found.get("format") != FORMAT:
                write_atomic(marker, json.dumps({"format": FORMAT}).encode())
            for folder in (self.plugins, self.data, self.removed, self.versions, self.undo):
                folder.mkdir(parents=True, exist_ok=True)
            # Someone may have made them by hand. A mounted folder may not be ours to change.
            for folder in (self.path, self.data):
                with suppress(PermissionError):
                    folder.chmod(0o700)
            yield

    def read(self, kind: type[Document]) -> Document:
        path = self.config_file if issubclass(kind, Config) else self.secrets_file
        given = {key: value for key, value in read_object(path).items() if value is not None}
        try:
            document = msgspec.convert(given, kind, strict=False)
        except msgspec.ValidationError as error:
            raise HmapError(f"{path}: {error}") from None
        require_format(document.version, DOCUMENT_FORMAT, path)
        return document

    def edit_config(self, edit: Callable[[Json], object]) -> None:
        edit_object(self.config_file, edit)

    def edit_secrets(self, edit: Callable[[Json], object]) -> None:
        edit_object(self.secrets_file, edit)
