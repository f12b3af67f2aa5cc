"""A MaiBot plugin's start."""

import sys

from tests.benchmarks.bench_runtime import spawn
from tests.benchmarks.deployed import deployed
from tests.benchmarks.measure import compared, medians, python, run, timed
from tests.support import hmapdev


def rows(scratch):
    hmapdev("init", "mai", "--template", "maibot", cwd=scratch)
    packages = scratch / "packages"
    options = "--python", sys.executable, "--target", packages, "--compile-bytecode"
    run(sys.executable, "-m", "uv", "pip", "install", *options, "maibot-plugin-sdk")
    baseline = python(f"import sys; sys.path.insert(0, {str(packages)!r}); import maibot_sdk")
    with deployed(scratch / "mai") as plugin:
        ours, theirs = medians(spawn(plugin), timed(baseline), rounds=30)
        yield compared("MaiBot plugin, spawn to ready", ours, "`import maibot_sdk`", theirs)
