"""For adapters: plugins expect the files of their own `data/` folder in the data folder."""

import hashlib
import json
from pathlib import Path

from homeagent.files import write_atomic

_LEDGER = ".shipped-v1.json"


def seed(shipped: Path, data_dir: Path) -> None:
    """Copy each file over, unless the plugin has changed or deleted the last copy."""
    ledger = data_dir / _LEDGER
    try:
        before = json.loads(ledger.read_bytes())
    except (FileNotFoundError, ValueError):
        before = {}
    after = dict(before)
    for source in filter(Path.is_file, shipped.rglob("*")):
        name, digest = str(source.relative_to(shipped)), _digest(source)
        if digest != before.get(name) and _digest(data_dir / name) in (before.get(name), digest):
            write_atomic(data_dir / name, source.read_bytes(), like=data_dir / name)
            after[name] = digest
    if after != before:
        write_atomic(ledger, json.dumps(after).encode(), like=ledger)


def _digest(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
