"""Everyday commands on each kind of new project, and the other ways to call a plugin."""

from anyio.from_thread import start_blocking_portal

from tests.benchmarks.deployed import deployed
from tests.benchmarks.measure import alone, medians, run, timed
from tests.cli.test_mcp import host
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
    for kind, (options, try_it) in KINDS.items():
        (scratch / kind).mkdir()
        run(HMAPDEV, "init", "p", *options, cwd=scratch / kind)
        yield commands(f"{kind}: ", scratch / kind / "p", ["build"], ["check"], try_it)
    project = scratch / "Python/p"
    (bundle,) = project.glob("dist/*.hmap")
    yield commands("", project, ["inspect", bundle], ["verify", bundle], ["sdk", "list"])
    with Service(scratch / "home", bundle) as service:
        home = "--home", service.home
        yield commands("", project, ["install", bundle, *home], ["plugins", "list", *home])
        yield each_call("the management API", lambda: service.call("p_hello"))
        with (
            start_blocking_portal() as portal,
            portal.wrap_async_context_manager(host(*home)) as client,
        ):
            yield each_call("`mcp`", lambda: portal.call(client.call_tool, "p_hello"))
    with deployed(project) as plugin:
        yield each_call("the test harness", lambda: plugin.call("p_hello"))


def commands(label, folder, *lines):
    trials = [timed(lambda line=line: run(HMAPDEV, *line, cwd=folder)) for line in lines]
    return alone(label + ", ".join(f"`{line[0]}`" for line in lines), *medians(*trials, rounds=9))


def each_call(way, call):
    (seconds,) = medians(timed(lambda: [call() for _ in range(CALLS)]), rounds=5)
    return alone(f"A tool call through {way}", seconds / CALLS)
