"""Jobs, background tasks and the plugin's health, in real processes."""

import pytest

from hmapdev.runtime.process import health
from hmapdev.testing import Harness, StartError
from tests.plugins import project

CODE = """
    import logging, threading
    from homeagent import jobs
    runs, outage, kept = [], [], []
    pause = plugin.setting("pause", 0.01)

    @plugin.every(pause)
    def poll():
        runs.append(1)
        if outage == ["hang"] and len(runs) > lowered_at + 1:
            while outage:
                time.sleep(0.01)
        elif outage:
            raise OSError(outage[0])

    @plugin.every(hours=1, at_start=True)
    async def warm():
        print("warmed")

    @plugin.tool
    async def set_outage(text: str):
        global lowered_at
        lowered_at = len(runs)
        jobs.OVERDUE_SECONDS = 0.2 if text == "hang" else 600
        outage[:] = [text] if text else []
        return len(runs)

    async def worker(fails):
        if fails:
            raise ValueError("worn out")

    @plugin.tool
    async def work(how: str, fails: bool):
        if how == "ours":
            plugin.background(worker(fails))
        else:
            kept.append(asyncio.create_task(worker(fails)))

    @plugin.tool
    async def crash_a_thread():
        threading.Thread(target=lambda: 1 / 0).start()

    @plugin.tool
    async def handle_a_failure():
        async def careful(): raise KeyError
        await asyncio.gather(careful(), return_exceptions=True)

    @plugin.tool
    async def hang(until: str):
        def spin():
            while not os.path.exists(until):
                time.sleep(0.01)
        asyncio.get_running_loop().call_soon(spin)

    @plugin.tool
    async def talk():
        logging.debug("hidden")
        logging.info("one")
        logging.getLogger("mine").warning("two\\nlines")
"""


@pytest.fixture(scope="module")
def plugin(tmp_path_factory, how_started):
    with Harness(project(tmp_path_factory.mktemp("jobs"), "p", CODE)) as harness:
        yield harness


def test_a_failing_job_shows_in_the_status_and_goes_on(plugin):
    before = plugin.call("p_set_outage", text="no route")
    plugin.wait_for(lambda: plugin.trouble() == "the job poll failed: OSError: no route")
    assert plugin.do(plugin.runtime.supervisor.status)["unhealthy"] == 1
    plugin.wait_for(lambda: plugin.call("p_set_outage", text="no route") > before + 2)
    plugin.call("p_set_outage", text="")
    plugin.wait_for(lambda: not plugin.trouble())
    plugin.wait_for(lambda: "raise OSError(outage[0])" in plugin.logs)


def test_a_job_that_hangs_is_trouble_until_it_ends(plugin):
    plugin.call("p_set_outage", text="hang")
    plugin.wait_for(lambda: "the job poll failed: it has not ended in" in plugin.trouble())
    plugin.call("p_set_outage", text="")
    plugin.wait_for(lambda: not plugin.trouble())


def test_a_job_runs_at_the_start_and_on_demand(tmp_path, start_plugin):
    plugin = start_plugin(project(tmp_path, "p", CODE))
    plugin.wait_for(lambda: plugin.logs.count("warmed") == 1)
    plugin.run_job("warm")
    plugin.wait_for(lambda: plugin.logs.count("warmed") == 2)


@pytest.mark.parametrize("how", ["ours", "asyncio's"])
def test_a_task_that_raises_is_trouble_until_it_is_started_again(plugin, how):
    plugin.call("p_handle_a_failure")
    plugin.call("p_work", how=how, fails=True)
    plugin.wait_for(lambda: plugin.trouble() == "the task worker failed: ValueError: worn out")
    plugin.call("p_work", how=how, fails=False)
    plugin.wait_for(lambda: not plugin.trouble())


def test_a_stuck_loop_is_trouble_and_says_where(tmp_path, start_plugin, monkeypatch):
    monkeypatch.setattr(health, "HEARTBEAT_SECONDS", 0.3)
    plugin = start_plugin(project(tmp_path, "p", CODE))
    release = plugin.runtime.home.data / "p" / "release"
    plugin.call("p_hang", until=str(release))
    plugin.wait_for(lambda: "event loop is stuck" in plugin.trouble())
    plugin.wait_for(lambda: " in spin" in plugin.logs)
    release.parent.mkdir(exist_ok=True)
    release.touch()
    plugin.wait_for(lambda: not plugin.trouble())


def test_logging_has_levels_on_every_line(plugin):
    plugin.call("p_talk")
    plugin.wait_for(lambda: "lines" in plugin.logs)
    levels = {entry.text.rpartition(" ")[2]: entry.level for entry in plugin.journal}
    assert "hidden" not in levels
    assert [levels[word] for word in ("one", "two", "lines")] == ["info", "warning", "warning"]


def test_a_thread_that_raises_is_trouble_until_a_restart(plugin):
    plugin.call("p_crash_a_thread")
    plugin.wait_for(lambda: "a thread failed: ZeroDivisionError" in plugin.trouble())
    plugin.restart()
    assert not plugin.trouble()


def test_a_wrong_timetable_fails_the_start(tmp_path):
    with pytest.raises(StartError, match="a minute is from 0 to 59, not 61"):
        Harness(project(tmp_path, "p", "plugin.every(cron='61 * * * *')"))
