"""`build`: a large plugin after an edit, and dependencies against shiv and pex."""

import json
import os
import shutil
import sys
import time

from hmapdev.base.files import SETTLED_NS
from tests.benchmarks import large
from tests.benchmarks.measure import faster, medians, run, timed
from tests.support import HMAPDEV

PACKAGES = ["httpx", "pydantic"]


def rows(scratch):
    yield from large_rebuilds(scratch)
    yield from against_zipapps(scratch)


def new_project(scratch, name, dependencies=()):
    run(HMAPDEV, "init", name, cwd=scratch)
    manifest = scratch / name / "plg.json"
    content = json.loads(manifest.read_text()) | {"dependencies": list(dependencies)}
    manifest.write_text(json.dumps(content))
    return scratch / name


def large_rebuilds(scratch):
    go_zip = large.go_zip(scratch)
    vendored = new_project(scratch, "vendored", large.PACKAGES)
    own = new_project(scratch, "own")
    packages = large.install_packages(own / "assets")
    assert not large.copies_in(packages)
    (own / ".hmapignore").write_text("!/assets/**\n")

    def rebuild(project):
        def edit():
            with (project / "plugin.py").open("a") as file:
                file.write("# One more line.\n")

        run(HMAPDEV, "build", project)
        return timed(lambda: run(HMAPDEV, "build", project), edit)

    trials = rebuild(vendored), rebuild(own)
    # Files as new as these are read again each time, since their times prove nothing yet.
    time.sleep(SETTLED_NS / 1e9)
    archive = scratch / "large.zip"
    baseline = timed(lambda: go_zip(packages, archive), lambda: archive.unlink(missing_ok=True))
    *ours, theirs = medians(*trials, baseline, rounds=7)
    for what, seconds in zip(("dependencies", "own files"), ours, strict=True):
        yield faster(f"`build` after an edit, large {what}", seconds, large.GO, theirs)


def against_zipapps(scratch):
    """Each tool has its downloads cached. hmapdev also has its lock, but nothing else."""
    project, tools = new_project(scratch, "small", PACKAGES), scratch / "tools"
    run(sys.executable, "-m", "venv", tools)
    run(tools / "bin/pip", "install", "shiv", "pex")

    def start_afresh():
        for folder in (os.environ["HMAPDEV_CACHE_DIR"], project / "build", project / "dist"):
            shutil.rmtree(folder, ignore_errors=True)

    pex = [tools / "bin/pex", *PACKAGES, "--pex-root", scratch / "pex", "--use-pip-config"]
    ours, *theirs = medians(
        timed(lambda: run(HMAPDEV, "build", project), start_afresh),
        timed(lambda: run(tools / "bin/shiv", *PACKAGES, "-o", scratch / "small.pyz")),
        timed(lambda: run(*pex, "-o", scratch / "small.pex")),
        rounds=3,
    )
    for rival, seconds in zip(("shiv", "pex"), theirs, strict=True):
        yield faster("`build` with httpx and pydantic, downloads cached", ours, rival, seconds)
