"""What follows an edit of config.json, in plugins that nobody is talking to."""

import json

from tests.plugins import Service, bundle
from tests.support import eventually, write_tree

WATCHES = """
from homeagent.chat import Chat
chat = Chat(plugin)
plugin.setting("pin", "", secret=True)

@plugin.every(seconds=0.05)
async def note():
    (await plugin.data_dir() / "name").write_text(chat.state["bot"]["bot_name"])

@plugin.tool
def fail(text: str):
    print("failed with", text)
"""


def test_each_edit_reaches_every_plugin_and_its_secrets_are_masked(tmp_path):
    bundles = [bundle(tmp_path, name, WATCHES) for name in "abc"]
    with Service(tmp_path / "home", *bundles) as service:

        def names():
            return [path.read_text() for path in service.home.glob("data/*/name")]

        for name, pin in ("Ann", "first-pin"), ("Bea", "first-pin"), ("Cy", "second-pin"):
            config = {"bot_name": name, "plugins": {"b": {"pin": pin}}}
            write_tree(service.home, {"config.json": json.dumps(config)})
            eventually(lambda name=name: names() == [name] * 3)
            service.call("b_fail", text=f"{pin} for {name}")
            eventually(lambda name=name: f"failed with ******** for {name}" in service.log)
