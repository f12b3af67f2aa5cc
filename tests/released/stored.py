"""The files that each release made."""

import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from hmapdev.base.platforms import host_platform

FIRST = STORED = Path(__file__).with_name("0.1.0")
SECOND = Path(__file__).with_name("0.2.0")

runs_greeter = pytest.mark.skipif(
    (str(host_platform()), sys.version_info[:2]) != ("linux/amd64", (3, 11)),
    reason="the stored MaiBot bundle needs Python 3.11 on linux/amd64",
)


def published(name, version):
    """A bundle of the second release's index."""
    (bundle,) = (SECOND / "index/bundles" / name / version).iterdir()
    return bundle


def unpacked(name, folder, release=FIRST):
    """Unpack `home` or `store` into `folder`, and give its path."""
    subprocess.run(["tar", "-xf", release / f"{name}.tar.xz", "-C", folder], check=True)
    for library in (folder / name).glob("packages/*/lib"):
        _fill_from_greeter(library)
    return folder / name


def _fill_from_greeter(library):
    with ZipFile(published("local_greeter", "0.1.0")) as bundle:
        for entry in bundle.infolist():
            if entry.filename.startswith(".hmap/lib/") and not entry.is_dir():
                path = library / entry.filename.removeprefix(".hmap/lib/")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(bundle.read(entry))
                path.chmod(entry.external_attr >> 16 & 0o777)
