"""The large input, and Go's `archive/zip` to compare with."""

import shutil
import sys
from pathlib import Path

from tests.benchmarks.measure import run

PACKAGES = ["numpy", "pillow", "httpx", "pydantic", "aiohttp"]


def install_packages(folder):
    """Fill `folder` with the packages' installed files: about 98 MB in 1,700 files."""
    options = ["--quiet", "--link-mode=copy", "--python", sys.executable, "--target", folder]
    run(sys.executable, "-m", "uv", "pip", "install", *options, *PACKAGES)
    return folder


def go_zip(scratch):
    """Compile the baseline, and return a function that zips a folder with it."""
    if not shutil.which("go"):
        sys.exit("This benchmark needs `go` on PATH.")
    program = scratch / "gozip"
    run("go", "build", "-o", program, Path(__file__).with_name("gozip.go"))
    return lambda folder, archive: run(program, folder, archive)
