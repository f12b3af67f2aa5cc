"""Under a kernel that offers no extensions, as the real one."""

import pytest

from hmapdev.runtime.errors import CallError
from hmapdev.runtime.process import handshake
from tests.families.maibot.helpers import folder, run
from tests.sdk_store.homeagent_maibot.test_loading import GREETER, HEAD, MODEL, config_file

DRAW = """
    @Tool("draw")
    async def draw(self, stream_id, **_):
        await self.ctx.send.text("看", stream_id)
        await self.ctx.send.image("/9j/", stream_id)
"""


@pytest.fixture
def plugin(tmp_path, start_plugin, monkeypatch):
    monkeypatch.setitem(handshake._HANDSHAKE, "x_versions", [])
    granted = ["send.text", "send.image", "llm.generate", "database.count"]
    return start_plugin(folder(tmp_path, GREETER + DRAW, top=MODEL, capabilities=granted))


def test_what_a_tool_sends_reaches_the_model(plugin):
    plugin.model.call_tool("test_demo_draw")
    plugin.model.reply("done")
    plugin.turn("draw")
    *_, result, shown = plugin.model.requests[1]["messages"]
    assert "看\n[image]" in result["content"]
    assert "data:image/jpeg;base64,/9j/" in str(shown)


def test_settings_come_from_the_kernels_tables(plugin):
    plugin.set("plugin.greeting", "早")
    assert run(plugin, "self.config.plugin.greeting") == "早"


@pytest.mark.parametrize("source", ["c.llm.generate('hi')", "c.db.count('Messages')"])
def test_what_needs_chat_says_so(plugin, source):
    with pytest.raises(CallError, match="this kernel has no chat"):
        run(plugin, source)


def test_the_config_survives_the_folder_being_replaced(plugin):
    config_file(plugin).write_text(f'{HEAD}greeting = "mine"')
    plugin.restart()
    root, slot = (
        plugin.runtime.home.plugins / "test_demo",
        plugin.runtime.supervisor.slot("test_demo"),
    )

    async def unpack_afresh():
        async with slot.stopped():
            config_file(plugin).unlink()
            (root / ".hmap/started").unlink()
            await slot.start()

    plugin.run(unpack_afresh())
    assert run(plugin, "self.config.plugin.greeting") == "mine"
    config_file(plugin).unlink()
    plugin.restart()
    assert run(plugin, "self.config.plugin.greeting") == "hi"
