"""What one more idle plugin costs, and a home of twenty MaiBot plugins. Linux only."""

import contextlib
import json
import os
import shutil
import subprocess
import time

from hmapdev.bundle.unpack import unpack
from hmapdev.families.local import build_for_host
from tests.benchmarks.deployed import deployed
from tests.benchmarks.measure import Row, compared, medians, proportional_mib, python, timed
from tests.plugins import Service, bundle, descendants, project
from tests.support import hmapdev

FEW, MANY = 5, 20
CALLS = 200
NOISY = """
    import subprocess
    @plugin.tool
    def flood(): subprocess.Popen(["yes"])
    @plugin.tool
    async def ping(): pass
"""


def rows(scratch):
    code = "plugin.tool(name='hello')(lambda: 'hi')"
    plain = [bundle(scratch / "plain", f"p{n}", code) for n in range(MANY)]
    yield one_more("Python", scratch / "plain-home", plain)
    maibots, home = maibot_bundles(scratch), scratch / "maibot-home"
    yield one_more("MaiBot", home, maibots)
    yield installed_alone(scratch / "alone-home", maibots)
    unpack(maibots[0], scratch / "one")
    ours, one = disk_mib(home), disk_mib(scratch / "one")
    yield to_ready(home, scratch / "one")
    cells = f"{ours:.0f} MiB", f"one unpacked: {one:.0f} MiB", f"{ours / one:.1f}×"
    yield Row("That home on disk", *cells)
    yield during_a_flood(scratch)


def maibot_bundles(scratch):
    hmapdev("init", "mai", "--template", "maibot", cwd=scratch)
    (scratch / "maibots").mkdir()
    bundles = []
    for n in range(MANY):
        folder = shutil.copytree(scratch / "mai", scratch / f"mai{n}")
        manifest = json.loads((folder / "_manifest.json").read_bytes())
        (folder / "_manifest.json").write_text(json.dumps(manifest | {"id": f"bench.mai{n}"}))
        code = (folder / "plugin.py").read_text()
        (folder / "plugin.py").write_text(code.replace("hello", f"hello{n}"))
        bundles.append(build_for_host(folder, scratch / "maibots").path)
    return bundles


def idle_mib(service):
    """Everything counts: the runtime's own growth, warm parents and watchdogs."""
    time.sleep(1)
    return proportional_mib(service.process.pid, *descendants(service.process.pid))


def one_more(kind, home, bundles):
    sizes = []
    for added in (bundles[:FEW], bundles[FEW:]):
        with Service(home, *added):
            pass
        with Service(home) as service:
            sizes.append(idle_mib(service))
    each = (sizes[1] - sizes[0]) / (MANY - FEW)
    whole = f"a home of {MANY}: {sizes[1]:.0f} MiB"
    work = f"One more idle {kind} plugin"
    return Row(work, f"{each:.1f} MiB", whole)


def installed_alone(home, bundles):
    """One at a time, in a home that is never restarted."""
    sizes = []
    with Service(home) as service:
        for added in (bundles[:1], bundles[1:]):
            for path in added:
                service.install(path).raise_for_status()
            sizes.append(idle_mib(service))
    each = (sizes[1] - sizes[0]) / (MANY - 1)
    work, whole = "One more MaiBot plugin, installed alone", f"a home of {MANY}: {sizes[1]:.0f} MiB"
    return Row(work, f"{each:.1f} MiB", whole)


def to_ready(home, unpacked):
    packages = [str(folder) for folder in unpacked.glob(".hmap/lib*")]
    baseline = python(f"import sys; sys.path[:0] = {packages!r}; import maibot_sdk")

    def start():
        began = time.perf_counter()
        with Service(home) as service:
            seconds = time.perf_counter() - began
            assert service.api.get("/status").json()["loaded"] == MANY
        return seconds

    ours, theirs = medians(start, timed(baseline), rounds=7)
    work = f"`run` to ready, {MANY} MaiBot plugins"
    return compared(work, ours, "`import maibot_sdk`", theirs)


def during_a_flood(scratch):
    with (
        open(os.devnull, "w") as nowhere,
        contextlib.redirect_stderr(nowhere),
        deployed(*(project(scratch, name, NOISY) for name in ("loud", "quiet"))) as both,
    ):

        def calls():
            for _ in range(CALLS):
                both.call("quiet_ping")

        (idle,) = medians(timed(calls), rounds=21)
        both.call("loud_flood")
        (flooded,) = medians(timed(calls), rounds=21)
        both.restart("loud")
    work = "A tool call while another plugin floods its log"
    return compared(work, flooded / CALLS, "idle", idle / CALLS)


def disk_mib(folder):
    return int(subprocess.check_output(["du", "-sk", folder]).split()[0]) / 1024
