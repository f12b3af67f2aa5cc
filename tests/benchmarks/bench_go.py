"""An unchanged Go rebuild, against the bare `go build`."""

import os
import shutil

from hmapdev.families.go.upstream import open_sdk
from hmapdev.sdk.store import Part
from tests.benchmarks.measure import compared, medians, run, timed
from tests.families.go.fixtures import OFFLINE, STAND_IN
from tests.support import HMAPDEV


def rows(scratch):
    run(HMAPDEV, "sdk", "install", "--from", STAND_IN)
    for template in ("basic", "qq"):
        yield rebuild(scratch, template)


def rebuild(scratch, template):
    env = os.environ | OFFLINE | {"CGO_ENABLED": "0"}
    run(HMAPDEV, "init", template, "--go", "--template", template, cwd=scratch)
    bare = shutil.copytree(scratch / template, scratch / f"bare-{template}")
    for name, source in open_sdk(Part("", STAND_IN)).wrapper.items():
        shutil.copy(source, bare / name)
    ours, go = medians(
        timed(lambda: run(HMAPDEV, "build", scratch / template, env=env)),
        timed(lambda: run("go", "build", "-trimpath", "-o", "plugin.bin", cwd=bare, env=env)),
        rounds=21,
    )
    return compared(f"Unchanged Go rebuild, {template}", ours, "`go build`", go)
