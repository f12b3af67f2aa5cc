"""What published plugins were seen to do, and what MaiBot's registry asks of them."""

import json
from hashlib import md5
from importlib import import_module

import pytest

from hmapdev.families.maibot.listing import CAPABILITIES
from homeagent_maibot import rpc
from tests.families.maibot.helpers import folder, run, unlocked_folder
from tests.families.maibot.test_project import found, problems
from tests.support import hmapdev, write_tree

BY_NAME = """
    @Command("quoted", pattern="^/quoted")
    async def quoted(self, stream_id, message, **_):
        found = await self.ctx.call_capability("message.get_by_id", message_id=message["reply_to"])
        await self.ctx.send.text(found["message"]["processed_plain_text"], stream_id)
"""


def until(version, oldest="1.0.0"):
    return {"min_version": oldest, "max_version": version}


def test_a_plugin_for_a_preview_of_maibot_gets_the_answers_of_its_time(tmp_path, start_plugin):
    granted = ["message.get_by_id", "send.text"]
    root = unlocked_folder(tmp_path, BY_NAME, host_application=until("1.0.0"), capabilities=granted)
    plugin = start_plugin(root)
    plugin.say("早", group=1)
    assert plugin.say("/quoted", group=1, quote="早") == ["早"]


@pytest.mark.parametrize(
    ("last_host", "manifest", "requirement", "release"),
    [
        ("1.0.0", {"capabilities": ["llm.embed"]}, "", "2.7.1"),
        ("1.1.99", {}, "maibot-sdk>=2.5\nmaibot-plugin-sdk>=2", "2.7.1"),
        ("1.0.0", {"sdk": until("2.8.0", "2.7.2")}, "", "2.8.0"),
        ("1.0.0", {}, "maibot-plugin-sdk==2.8.0", "2.8.0"),
    ],
)
def test_an_ended_host_range_chooses_the_sdk(tmp_path, last_host, manifest, requirement, release):
    files = {"requirements.txt": requirement}
    root = unlocked_folder(tmp_path, BY_NAME, files, host_application=until(last_host), **manifest)
    said = hmapdev("build", root).stderr
    packages = json.loads((root / "plg.lock").read_text())["packages"]
    locked = {each["name"]: each["version"] for each in packages}
    assert locked["maibot-plugin-sdk"] == release
    assert '"dependencies": ["maibot-plugin-sdk==' in said
    assert ("maibot-sdk is taken to mean" in said) == ("maibot-sdk" in requirement)


def test_maibots_config_chats_and_prompt_loader_can_be_imported(tmp_path, start_plugin):
    top = """
        from pathlib import Path
        from src.chat.message_receive.chat_manager import chat_manager
        from src.common import prompt_i18n
        from src.config.config import global_config

        NAME = global_config.bot.nickname
    """
    body = """
        @Command("where", pattern="^/where")
        async def where(self, stream_id, **_):
            chat = chat_manager.get_existing_session_by_session_id(stream_id)
            fields = {"bot": NAME, "account": global_config.bot.qq_account, "group": chat.group_id}
            text = prompt_i18n.load_prompt("where", prompts_root=Path(__file__).parent, **fields)
            await self.ctx.send.text(text, stream_id)
    """
    root = folder(tmp_path, body, {"zh-CN/where.prompt": "{bot}({account})在{group}"}, top)
    assert problems(root) == []
    plugin = start_plugin(root, config={"bot_name": "麦麦", "bot_account": 42})
    assert plugin.say("/where", group=5) == ["麦麦(42)在5"]
    assert run(plugin, "chat_manager.get_existing_session_by_session_id('other')") is None
    assert run(plugin, "getattr(global_config, 'memory', 'absent')") == "absent"


def test_a_source_archive_is_checked_as_the_registry_will_check_it(tmp_path):
    hmapdev("init", "mine", "--template", "maibot", cwd=tmp_path)
    root, path = tmp_path / "mine", tmp_path / "mine/_manifest.json"
    manifest = json.loads(path.read_text())
    path.write_text(json.dumps(manifest | {"capabilities": ["send.text", "send.txt"]}))
    fields = ("id", "author.name", "author.url", "urls.repository")
    assert found(root, "source") == {
        *(("placeholder", field) for field in fields),
        *(("license-missing", ""), ("capability-unknown", "capabilities")),
    }
    assert "Did you mean send.text?" in hmapdev("build", root, "--target", "source").stderr

    site = "https://code.test/mine"
    manifest |= {"id": "me.mine", "author": {"name": "Me", "url": site}}
    manifest |= {"urls": {"repository": site}}
    write_tree(root, {"_manifest.json": json.dumps(manifest), "LICENSE.txt": "MIT"})
    assert found(root, "source") == set()


def test_every_call_that_the_adapter_serves_is_a_known_capability():
    for module in set(rpc._MODULES.values()):
        import_module(f"homeagent_maibot.proxies.{module}")
    assert rpc.CAPABILITIES.keys() <= CAPABILITIES


def test_a_gateways_chat_has_the_id_that_maibot_gives_it(tmp_path, start_plugin):
    body = """
        async def on_load(self):
            await self.ctx.gateway.update_state("game", ready=True)

        @MessageGateway("duplex", name="game", platform="game")
        async def out(self, message, route, **_):
            seen.append([message["processed_plain_text"], route["account_id"], route["scope"]])

        @Command("where", pattern="^/where")
        async def where(self, stream_id, **_):
            await self.ctx.send.text(stream_id, stream_id)
    """
    bot = start_plugin(folder(tmp_path, body), config={"grants": {"test_demo": ["gateway"]}})
    user = {"user_info": {"user_id": "ann", "user_nickname": "Ann"}}
    named = {"platform_io_account_id": "a", "platform_io_scope": "s"}
    for number, (info, metadata) in enumerate(
        [
            ({"additional_config": named}, {"self_id": "other", "connection_id": "other"}),
            ({"bot_account": "a", "route_scope": "s"}, {}),
            ({}, named),
            ({}, {"self_id": "a", "connection_id": "s"}),
        ]
    ):
        message = {"message_id": str(number), "platform": "game", "message_info": user | info}
        message["raw_message"] = [{"type": "text", "data": "/where"}]
        call = "c.gateway.route_message('game', m, route_metadata=metadata)"
        assert run(bot, call, m=message, metadata=metadata)
        sent = bot.wait_for(lambda: run(bot, "seen and seen.pop()"))
        assert sent == [md5(b"game_account:a_scope:s_ann_private").hexdigest(), "a", "s"]
