"""The large input, and the programs to compare with."""

import hashlib
import shutil
import sys
from pathlib import Path

from tests.benchmarks.measure import run

PACKAGES = ["numpy", "pillow", "httpx", "pydantic", "aiohttp"]
GO, SEVEN_ZIP = "Go's archive/zip", "7-Zip"


def install_packages(folder):
    """Fill `folder` with the packages' installed files: about 98 MB in 1,700 files."""
    options = ["--quiet", "--link-mode=copy", "--python", sys.executable, "--target", folder]
    run(sys.executable, "-m", "uv", "pip", "install", *options, *PACKAGES)
    return without_copies(folder)


def without_copies(folder):
    for path in copies_in(folder):
        path.unlink()
    return folder


def copies_in(folder):
    """The files, empty ones aside, that repeat another. They flatter a writer that notices."""
    seen, copies = set(), []
    for path in sorted(folder.rglob("*")):
        if path.is_file() and (content := path.read_bytes()):
            digest = hashlib.sha256(content).digest()
            if digest in seen:
                copies.append(path)
            seen.add(digest)
    return copies


def go_zip(scratch):
    """Compile the baseline, and return a function that zips a folder with it."""
    if not shutil.which("go"):
        sys.exit("This benchmark needs `go` on PATH.")
    program = scratch / "gozip"
    run("go", "build", "-o", program, Path(__file__).with_name("gozip.go"))
    return lambda folder, archive: run(program, folder, archive)


def seven_zip():
    """Return a function that zips a folder on all cores."""
    program = shutil.which("7zz") or shutil.which("7z")
    if not program:
        sys.exit("This benchmark needs `7zz` or `7z` on PATH.")
    options = ["-tzip", "-mx=3", "-mmt=on"]
    return lambda folder, archive: run(program, "a", *options, archive, ".", cwd=folder)
