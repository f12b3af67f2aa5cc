"""`pack` of files that were just written, with a cache in use: time, size and memory."""

import itertools
import shutil
import sys
import sysconfig
import zipfile

from tests.benchmarks import large
from tests.benchmarks.measure import Row, faster, medians, run, timed
from tests.support import HMAPDEV, output_of, write_tree

MANIFEST = '{"name": "large", "version": "1.0.0", "entry": "plugin.bin"}'
PEAK_OF_CHILD = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""

editions = itertools.count()


def rows(scratch):
    rivals = {large.GO: large.go_zip(scratch), large.SEVEN_ZIP: large.seven_zip()}
    packages = large.install_packages(scratch / "packages")
    yield from race("large", packages, rivals)

    write_anew(packages, scratch / "plugin")
    memory = peak_memory([HMAPDEV, "pack", scratch / "plugin", "-o", scratch / "peak.hmap"])
    yield Row("`pack`, large, peak resident size", f"{memory / 1e6:.0f} MB")

    # No package's record lists these, so every file is searched for secrets.
    left_out = shutil.ignore_patterns("__pycache__", "site-packages", "config-*", "test")
    shutil.copytree(sysconfig.get_path("stdlib"), scratch / "library", ignore=left_out)
    yield from race("Python's library", large.without_copies(scratch / "library"), rivals)


def race(what, source, rivals):
    folder, bundle = source.with_name("plugin"), source.with_name("plugin.hmap")
    archives = {rival: source.with_name(f"{n}.zip") for n, rival in enumerate(rivals)}

    def start_afresh():
        for path in (bundle, *archives.values()):
            path.unlink(missing_ok=True)
        write_anew(source, folder)

    ours, *theirs = medians(
        timed(lambda: run(HMAPDEV, "pack", folder, "-o", bundle), start_afresh),
        *(timed(lambda rival=rival: rivals[rival](folder, archives[rival])) for rival in rivals),
        rounds=7,
    )
    assert not large.copies_in(folder)
    for rival, seconds in zip(rivals, theirs, strict=True):
        assert files_in(bundle) == files_in(archives[rival]) | {".hmap/files.json"}
        yield faster(f"`pack`, {what}", ours, rival, seconds)
    for rival, archive in archives.items():
        size, other = bundle.stat().st_size / 1e6, archive.stat().st_size / 1e6
        yield Row("Its size", f"{size:.2f} MB", f"{rival}: {other:.2f} MB", f"{size / other:.3f}×")


def write_anew(source, folder):
    """Each file gets a new last line, so the cache is read and rewritten but saves no work."""
    shutil.rmtree(folder, ignore_errors=True)
    ending = b"\n# %d\n" % next(editions)
    paths = (path for path in source.rglob("*") if path.is_file())
    contents = {f"lib/{path.relative_to(source)}": path.read_bytes() for path in paths}
    write_tree(folder, {name: data and data + ending for name, data in contents.items()})
    write_tree(folder, {"plugin.json": MANIFEST, "plugin.bin": "#!/bin/sh\n"})
    (folder / "plugin.bin").chmod(0o755)


def files_in(path):
    with zipfile.ZipFile(path) as archive:
        return {name for name in archive.namelist() if not name.endswith("/")}


def peak_memory(command):
    """Through a small process, since a child's peak starts at its parent's size."""
    peak = output_of(sys.executable, "-c", PEAK_OF_CHILD, *command).split()[-1]
    return int(peak) * (1 if sys.platform == "darwin" else 1024)
