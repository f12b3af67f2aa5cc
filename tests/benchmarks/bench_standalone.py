"""`build --standalone` against PyInstaller's one file, and such a plugin's start."""

import os
import shutil
import sys
from pathlib import Path
from unittest.mock import patch

from hmapdev.runtime.process.warm import COLD_VARIABLE
from hmapdev.testing import Harness
from tests.benchmarks.bench_build import PACKAGES, new_project
from tests.benchmarks.measure import Row, compared, faster, medians, run, timed
from tests.support import HMAPDEV

IMPORTS = "import httpx\nfrom pydantic import BaseModel\n"


def rows(scratch):
    project = new_project(scratch, "small", PACKAGES)
    (project / "plugin.py").write_text(IMPORTS + (project / "plugin.py").read_text())
    yield from builds(scratch, project)
    yield start(scratch, project)


def builds(scratch, project):
    """Each tool has its downloads. A first build has nothing else but the lock."""
    tools, cache = scratch / "tools", Path(os.environ["HMAPDEV_CACHE_DIR"])
    run(sys.executable, "-m", "venv", tools)
    run(tools / "bin/pip", "install", "pyinstaller", *PACKAGES)
    (scratch / "rival.py").write_text(IMPORTS)

    def build():
        run(HMAPDEV, "build", project, "--standalone")

    def forget(*kept):
        made = [each for each in cache.glob("*/") if each.name not in ("rawfiles", *kept)]
        for folder in (*made, project / "build", project / "dist"):
            shutil.rmtree(folder, ignore_errors=True)

    def edit():
        build()  # The files of the first build were too new for their times to be trusted.
        with (project / "plugin.py").open("a") as file:
            file.write("# One more line.\n")

    def pyinstaller():
        run(tools / "bin/pyinstaller", "--onefile", "--clean", "-y", "rival.py", cwd=scratch)

    first, later, theirs, edited = medians(
        timed(build, forget),
        timed(build, lambda: forget("interpreters")),
        timed(pyinstaller),
        timed(build, edit),
        rounds=3,
    )
    work = "`build --standalone` with httpx and pydantic"
    yield faster(f"{work}, downloads cached", first, "PyInstaller", theirs)
    yield faster(f"{work}, a Python that another project has", later, "PyInstaller", theirs)
    yield faster(f"{work}, after an edit", edited, "PyInstaller", theirs)
    (bundle,) = project.glob("dist/*.hmap")
    ours, rival = (path.stat().st_size / (1 << 20) for path in (bundle, scratch / "dist/rival"))
    sizes = f"{ours:.1f} MiB", f"PyInstaller: {rival:.1f} MiB", f"{ours / rival:.2f}×"
    yield Row("Its size", *sizes)


def start(scratch, project):
    """A restart with no warm parent, as in a kernel, until the plugin has registered its tools."""

    def started(option):
        run(HMAPDEV, "build", project, option, "--outdir", built := scratch / option.strip("-"))
        return Harness(next(built.glob("*.hmap")))

    with (
        patch.dict(os.environ, {COLD_VARIABLE: "1"}),
        started("--standalone") as standalone,
        started("--no-standalone") as ordinary,
    ):
        ours, theirs = medians(timed(standalone.restart), timed(ordinary.restart), rounds=21)
    return compared("A standalone plugin's start", ours, "an ordinary bundle's", theirs)
