"""`pack` of the large input with an empty cache: time, size and memory."""

import os
import shutil
import sys
import sysconfig
import zipfile

from tests.benchmarks import large
from tests.benchmarks.measure import Row, faster, medians, run, timed
from tests.support import HMAPDEV, output_of, write_tree

MANIFEST = '{"name": "large", "version": "1.0.0", "entry": "plugin.bin"}'
RIVAL = "Go's archive/zip"
PEAK_OF_CHILD = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def rows(scratch):
    go_zip = large.go_zip(scratch)
    bundle, archive = scratch / "large.hmap", scratch / "large.zip"

    def start_afresh():
        shutil.rmtree(os.environ["HMAPDEV_CACHE_DIR"], ignore_errors=True)
        bundle.unlink(missing_ok=True)

    def race(folder):
        write_tree(folder, {"plugin.json": MANIFEST, "plugin.bin": "#!/bin/sh\n"})
        (folder / "plugin.bin").chmod(0o755)
        ours, theirs = medians(
            timed(lambda: run(HMAPDEV, "pack", folder, "-o", bundle), start_afresh),
            timed(lambda: go_zip(folder, archive), lambda: archive.unlink(missing_ok=True)),
            rounds=5,
        )
        return ours, RIVAL, theirs

    # These count as the author's own, so every file is searched for secrets.
    left_out = shutil.ignore_patterns("__pycache__", "site-packages", "config-*")
    shutil.copytree(sysconfig.get_path("stdlib"), scratch / "library/source", ignore=left_out)
    yield faster("`pack`, Python's library, empty cache", *race(scratch / "library"))

    large.install_packages(scratch / "large/lib")
    yield faster("`pack`, large, empty cache", *race(scratch / "large"))
    assert files_in(bundle) == files_in(archive) | {".hmap/files.json"}

    size, limit = bundle.stat().st_size / 1e6, archive.stat().st_size / 1e6
    cells = f"{size:.1f} MB", f"{RIVAL}: {limit:.1f} MB", f"{size / limit:.3f}×"
    yield Row("`pack`, large, size", *cells, "≤ 1×", size <= limit)

    start_afresh()
    memory = peak_memory([HMAPDEV, "pack", scratch / "large", "-o", bundle]) / 1e6
    yield Row("`pack`, large, memory", f"{memory:.0f} MB", "", "", "< 200 MB", memory < 200)


def files_in(path):
    with zipfile.ZipFile(path) as archive:
        return {name for name in archive.namelist() if not name.endswith("/")}


def peak_memory(command):
    """Through a small process, since a child's peak starts at its parent's size."""
    peak = output_of(sys.executable, "-c", PEAK_OF_CHILD, *command).split()[-1]
    return int(peak) * (1 if sys.platform == "darwin" else 1024)
