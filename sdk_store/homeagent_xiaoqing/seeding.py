"""Older plugins expect the files of their own `data/` folder in `context.data_dir`."""

import hashlib
from pathlib import Path

from homeagent_xiaoqing.files import atomic_write_bytes, load_json, write_json

_LEDGER = ".shipped-v1.json"


def seed(shipped: Path, data_dir: Path) -> None:
    """Copy each file over, unless the plugin has changed or deleted the last copy."""
    before = load_json(data_dir / _LEDGER)
    after = dict(before)
    for source in filter(Path.is_file, shipped.rglob("*")):
        name, digest = str(source.relative_to(shipped)), _digest(source)
        if digest != before.get(name) and _digest(data_dir / name) in (before.get(name), digest):
            atomic_write_bytes(data_dir / name, source.read_bytes())
            after[name] = digest
    if after != before:
        write_json(data_dir / _LEDGER, after)


def _digest(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
