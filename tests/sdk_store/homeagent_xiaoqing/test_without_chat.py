"""Under a kernel that offers no extensions, as the real one."""

import pytest

from hmapdev.runtime.errors import CallError
from hmapdev.runtime.process import handshake
from tests.families.xiaoqing.helpers import folder

CODE = """
    import inspect

    async def handle(command, args, event, c):
        value = eval(args)
        return repr(await value if inspect.isawaitable(value) else value)
"""


@pytest.fixture
def plugin(tmp_path, start_plugin, monkeypatch):
    monkeypatch.setitem(handshake._HANDSHAKE, "x_versions", [])
    return start_plugin(folder(tmp_path, CODE))


def run(plugin, source):
    return plugin.call("demo_demo", args=source)["content"]


def test_settings_come_from_the_kernels_tables(plugin):
    plugin.set("api.key", "k")
    plugin.set("config", '{"city": "北京"}')
    assert run(plugin, "c.get_secret('api'), c.get_config('city')") == "({'key': 'k'}, '北京')"
    assert run(plugin, "c.delete_secret('api.key'), c.set_secret('new', 1)") == "(True, None)"
    plugin.restart()
    assert run(plugin, "c.get_secret('api.key'), c.get_secret('new')") == "(None, 1)"


def test_what_needs_chat_says_so(plugin):
    assert run(plugin, "c.list_plugins(), c.command_invocation.root.code, c.default_groups()") == (
        "(['demo'], 'demo.demo', [])"
    )
    send = "c.send_action({'action': 'send_group_msg', 'params': {'group_id': 9, 'message': 'x'}})"
    assert run(plugin, send) == "False"
    for source in (
        "c.mute_group(9, 1)",
        "c.reload_plugins()",
        "c.capabilities.ai.complete('a', [])",
    ):
        with pytest.raises(CallError, match="this kernel has no chat"):
            run(plugin, source)
