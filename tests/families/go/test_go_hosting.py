"""Go plugins of both wires, in the runtime."""

import asyncio
import re
import shutil
from pathlib import Path

import pytest

from hmapdev.confinement.spawning import is_guarded
from hmapdev.runtime.errors import CallError
from hmapdev.testing import Harness
from tests.families.go.standins import VERSIONS
from tests.support import hmapdev

PROBE = Path(__file__).parent / "probe"


@pytest.fixture(scope="module", params=VERSIONS)
def probe(request, go_store, tmp_path_factory):
    sdk = Path(go_store["HOMEAGENT_SDK_DIR"], f"v{VERSIONS[request.param]}")
    out = tmp_path_factory.mktemp("probe")
    hmapdev(
        "build",
        shutil.copytree(PROBE, out / "probe"),
        "--sdk-path",
        sdk,
        "--outdir",
        out,
        env=go_store,
    )
    with Harness(next(out.glob("*.hmap"))) as harness:
        yield harness


def test_tools_of_any_size(probe):
    assert probe.call("probe_echo", text='你好\n"🙂"') == {"content": '你好\n"🙂"'}
    assert probe.call("probe_big", n=1 << 20) == {"content": "x" * (1 << 20)}
    with pytest.raises(CallError, match="boom"):
        probe.call("probe_fail")


def test_a_call_that_was_given_up_on_spoils_no_later_one(probe):
    slow = probe.runtime.call("probe_hold", {})
    with pytest.raises(TimeoutError):
        probe.run(asyncio.wait_for(slow, 0.05))
    assert probe.call("probe_release") == {}
    assert probe.call("probe_echo", text="after") == {"content": "after"}


@pytest.mark.skipif(not is_guarded(), reason="needs Landlock and seccomp")
def test_it_changes_the_modes_of_its_own_files_only(probe):
    probe.call("probe_chmod", path="plugin.json")
    assert (probe.runtime.home.plugins / "probe/plugin.json").stat().st_mode & 0o777 == 0o640
    with pytest.raises(CallError, match="permission denied"):
        probe.call("probe_chmod", path=str(probe.runtime.home.path))


def test_what_it_prints_is_logged_and_spoils_no_frame(probe):
    assert probe.run(asyncio.wait_for(probe.runtime.call("probe_print", {}), 10)) == {}
    probe.wait_for(lambda: '{"method": "printed"}' in probe.logs)


def test_settings(probe):
    assert probe.call("probe_city") == {"content": "北京"}
    assert probe.call("probe_setting", value=2198972886) == {"content": "2.198972886e+09"}


def test_a_whole_turn_is_read_by_the_strict_wrapper(probe):
    probe.model.call_tool("probe_echo", text="denied")
    probe.model.call_tool("probe_echo", text="allowed", confirm=True)
    probe.model.reply("Done")
    assert probe.turn("go") == "Done!"
    denied, allowed = (request["messages"][-1]["content"] for request in probe.model.requests[-2:])
    assert "denied" not in denied
    assert "allowed" in allowed
    assert "stage field" not in probe.logs


def test_an_output_and_a_long_injection(probe):
    assert probe.call("output_send__probe", payload="p", type="text")["echo"] == "p!"
    probe.model.reply("Seen")
    probe.call("probe_inject", text="长" * 1000)
    assert probe.wait_for(lambda: probe.injections)[-1]["text"] == "长" * 1000
    probe.settle()


def test_the_rest_of_the_sdk(probe):
    assert probe.call("probe_keys") == {"keys": ["city"], "city": "北京"}
    probe.model.reply("Noted")
    probe.model.reply("Yes")
    assert probe.call("probe_ask") == {"content": "Yes!"}
    assert probe.injections[-2]["no_memory"]
    probe.restart()
    assert re.findall(r"stop handler: (\w+)", probe.logs) == ["first", "last"]
    assert not probe.runtime.supervisor.status("probe")["auto_restart"]
