"""Files that a crash cannot leave half written."""

import os
import stat
from contextlib import suppress
from pathlib import Path


def write_atomic(path: Path, payload: bytes, *, like: Path | None, mode: int = 0o666) -> None:
    """The new file gets the permissions of `like`, so that a private one stays private.

    If there is no such file, it gets `mode` less the umask.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        draft.touch(mode, exist_ok=False)
        with draft.open("wb") as file:
            with suppress(FileNotFoundError):
                if like:
                    draft.chmod(stat.S_IMODE(like.stat().st_mode))
            file.write(payload)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
