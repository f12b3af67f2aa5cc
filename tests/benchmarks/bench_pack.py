"""`pack` of the large input with an empty cache: time, size and memory."""

import os
import shutil
import subprocess
import sys
import zipfile

from tests.benchmarks import large
from tests.benchmarks.measure import Row, faster, medians, run, timed
from tests.support import HMAPDEV, write_tree

MANIFEST = '{"name": "large", "version": "1.0.0", "entry": "plugin.bin"}'
RIVAL = "Go's archive/zip"


def rows(scratch):
    folder = write_tree(scratch / "large", {"plugin.json": MANIFEST, "plugin.bin": "#!/bin/sh\n"})
    (folder / "plugin.bin").chmod(0o755)
    large.install_packages(folder / "lib")
    go_zip = large.go_zip(scratch)
    bundle, archive = scratch / "large.hmap", scratch / "large.zip"
    command = [HMAPDEV, "pack", folder, "-o", bundle]

    def start_afresh():
        shutil.rmtree(os.environ["HMAPDEV_CACHE_DIR"], ignore_errors=True)
        bundle.unlink(missing_ok=True)

    ours, theirs = medians(
        timed(lambda: run(*command), start_afresh),
        timed(lambda: go_zip(folder, archive), lambda: archive.unlink(missing_ok=True)),
        rounds=5,
    )
    assert files_in(bundle) == files_in(archive) | {".hmap/files.json"}
    yield faster("`pack`, large, empty cache", ours, RIVAL, theirs, 3)

    size, limit = bundle.stat().st_size / 1e6, archive.stat().st_size / 1e6
    cells = f"{size:.1f} MB", f"{RIVAL}: {limit:.1f} MB", f"{size / limit:.3f}×"
    yield Row("`pack`, large, size", *cells, "≤ 1×", size <= limit)

    start_afresh()
    memory = peak_memory(command) / 1e6
    yield Row("`pack`, large, memory", f"{memory:.0f} MB", "", "", "< 200 MB", memory < 200)


def files_in(path):
    with zipfile.ZipFile(path) as archive:
        return {name for name in archive.namelist() if not name.endswith("/")}


def peak_memory(command):
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
