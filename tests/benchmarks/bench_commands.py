"""Everyday commands on each kind of new project, and the other ways to call a plugin."""

from hmapdev.testing import Harness
from tests.benchmarks.measure import Row, at_most, duration, medians, python, run, timed
from tests.plugins import Service
from tests.support import HMAPDEV

KINDS = {
    "Python": ([], ["call", ".", "p_hello"]),
    "Lua": (["--lua"], ["call", ".", "p_hello"]),
    "XiaoQing": (["--template", "xiaoqing"], ["say", ".", "/p"]),
    "MaiBot": (["--template", "maibot"], ["say", ".", "/hello"]),
}
CALLS = 500


def rows(scratch):
    for kind, (options, trial) in KINDS.items():
        (scratch / kind).mkdir()
        run(HMAPDEV, "init", "p", *options, cwd=scratch / kind)
        yield commands(f"{kind}: ", scratch / kind / "p", ["build"], ["check"], trial)
    project = scratch / "Python/p"
    (bundle,) = project.glob("dist/*.hmap")
    yield commands("", project, ["inspect", bundle], ["verify", bundle], ["sdk", "list"])
    yield against_goal("`call`", project, ["call", ".", "p_hello"], 3)
    with Service(scratch / "home", bundle) as service:
        home = "--home", service.home
        yield against_goal("`install`", project, ["install", bundle, *home], 2.5)
        yield against_goal("`plugins list`", project, ["plugins", "list", *home], 2)
        yield each_call("the management API", lambda: service.call("p_hello"))
    with Harness(project) as plugin:
        yield each_call("the test harness", lambda: plugin.call("p_hello"))


def beside_typer(folder, *lines, rounds):
    trials = [timed(lambda line=line: run(HMAPDEV, *line, cwd=folder)) for line in lines]
    return medians(*trials, timed(python("import typer")), rounds=rounds)


def against_goal(work, folder, line, reach):
    ours, theirs = beside_typer(folder, line, rounds=21)
    return at_most(work, ours, "`import typer`", theirs, reach)


def commands(label, folder, *lines):
    *ours, theirs = beside_typer(folder, *lines, rounds=9)
    return Row(
        label + ", ".join(f"`{line[0]}`" for line in lines),
        ", ".join(map(duration, ours)),
        f"`import typer`: {duration(theirs)}",
        ", ".join(f"{each / theirs:.1f}×" for each in ours),
        "",
        None,
    )


def each_call(way, call):
    (seconds,) = medians(timed(lambda: [call() for _ in range(CALLS)]), rounds=5)
    return Row(f"A tool call through {way}", duration(seconds / CALLS), "", "", "", None)
