"""Older plugins find the admins in `context.secrets`, and change secrets by `config_manager`."""

import pytest

from hmapdev.bot.config import BotSecrets
from hmapdev.testing import Harness
from tests.families.xiaoqing.helpers import command, folder

OWNER, MEMBER = 7, 8
CODE = """
    import json

    async def handle(command, args, event, context):
        if command == "admins":
            return json.dumps(context.secrets.get("admin_user_ids"))
        if command == "get":
            return json.dumps(context.secrets["plugins"].get("other"))
        if not context.config_manager:
            return "no manager"
        try:
            context.config_manager.update_secret(*args.split())
        except KeyError:
            return "no such secret"
        return f"now {context.secrets['plugins']['other']['key']}"
"""


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    commands = [command(name) for name in ("admins", "get", "set")]
    root = folder(tmp_path_factory.mktemp("older"), CODE, commands=commands)
    secrets = {"admin_user_ids": [OWNER, "telegram:8"], "plugins": {"other": {"key": "a"}}}
    with Harness(root, secrets=secrets) as harness:
        yield harness


def test_the_admin_list_has_the_admins_of_this_platform(bot):
    assert bot.say("/admins", user=OWNER, group=1) == bot.say("/admins", user=MEMBER) == ["[7]"]
    assert bot.say("/admins", user=9, admin=True) == ["[9, 7]"]


def test_a_granted_plugin_changes_a_secret_for_an_admin_in_private(bot):
    change = "/set plugins.other.key b"
    assert bot.say(change, user=OWNER) == ["no manager"]
    assert bot.say("/get", user=OWNER) == ["null"]
    bot.wait_for(lambda: "hmapdev plugins grant demo secret_admin" in bot.logs)

    bot.configure({"grants": {"demo": ["secret_admin"]}})
    for sender in ({"user": MEMBER}, {"user": OWNER, "group": 1}):
        assert bot.say(change, **sender) + bot.say("/get", **sender) == ["no manager", "null"]
    assert bot.say(change, user=OWNER) + bot.say("/get", user=OWNER) == ["now b", '{"key": "b"}']
    assert bot.say("/set plugins.other.new 1", user=OWNER) == ["no such secret"]
    with bot.raises("admin_user_ids"):
        [apology] = bot.say("/set admin_user_ids all", user=OWNER)
    assert "now" not in apology
    saved = bot.runtime.home.read(BotSecrets)
    assert (saved.plugins, saved.admin_user_ids[0]) == ({"other": {"key": "b"}}, OWNER)
