"""Files that other accounts must not read."""

import json
from pathlib import Path
from typing import Any

from homeagent.files import write_atomic


def protect_directory(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    directory.chmod(0o700)


def write_private_json(path: Path, value: Any) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    write_atomic(path, json.dumps(value, ensure_ascii=False).encode(), like=None, mode=0o600)
