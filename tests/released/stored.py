"""The files that 0.1.0 made."""

import subprocess
from pathlib import Path

STORED = Path(__file__).parent


def unpacked(name, folder):
    """Unpack `home` or `store` into `folder`, and give its path."""
    subprocess.run(["tar", "-xf", STORED / f"{name}.tar.xz", "-C", folder], check=True)
    return folder / name
