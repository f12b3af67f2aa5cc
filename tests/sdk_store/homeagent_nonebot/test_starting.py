"""Settings, data and plugins that cannot load."""

import json
from functools import partial

import pytest

from hmapdev.runtime.settings.review import Change, InvalidSettingsError
from hmapdev.testing import Harness, StartError
from tests.families.nonebot.helpers import folder
from tests.support import hmapdev

CONFIGURED = """
    from pydantic import Field, SecretStr

    class Config(BaseModel):
        city: str = "北京"
        code: str = ""
        days: int = Field(3, le=7)
        login: SecretStr = SecretStr("")

    config = get_plugin_config(Config)

    @on_command("show").handle()
    async def show(matcher: Matcher):
        loose = nonebot.get_driver().config.loose
        await matcher.send(f"{config.city} {config.code} {config.days} {loose}")
"""
NEEDY = """
    class Config(BaseModel):
        api_key: str

    config = get_plugin_config(Config)

    @on_command("key").handle()
    async def key(matcher: Matcher): await matcher.send(str(len(config.api_key)))
"""
COUNTING = """
    file = Path("data/count.txt")

    @on_command("count").handle()
    async def count(matcher: Matcher):
        file.write_text(str(int(file.read_text()) + 1))
        await matcher.send(Path("words/unit.txt").read_text() + file.read_text())
"""


def settings_of(chat):
    described = chat.do(lambda: chat.runtime.configurer.describe(chat.name))
    return {record["key"]: record for record in described["settings"]}


def change(chat, **values):
    chat.run(chat.runtime.configurer.change(chat.name, Change(values, typed=True)))


def state_of(chat):
    return chat.do(lambda: chat.runtime.supervisor.state(chat.name))


def test_settings_come_from_the_models_over_the_projects_env_files(tmp_path):
    env = "\ufeffCITY=Oslo\r\nENVIRONMENT=dev\r\nLOGIN=hunter22\r\nDRIVER=~fastapi\r\n"
    project = folder(tmp_path, CONFIGURED, files={".env": env, ".env.dev": "LOOSE=[1]\nDAYS=4"})
    with Harness(project, config={"plugins": {"demo": {"code": 7}}}) as chat:
        assert chat.say("/show") == ["Oslo 7 4 [1]"]
        shown = settings_of(chat)
        assert (shown["city"]["origin"], shown["days"]["type"]) == (".env", "int")
        assert shown["login"]["secret"]
        assert "hunter22" not in json.dumps(shown)
        with pytest.raises(InvalidSettingsError, match="less than or equal to 7"):
            change(chat, days="8")
        change(chat, city="Rome", command_start='[""]')
        assert chat.say("show", group=5) == ["Rome 7 4 [1]"]


def test_a_setting_in_capitals_is_the_same_setting(tmp_path):
    user = partial(hmapdev, env={"HMAPDEV_HOME": str(home := tmp_path / "home")})
    with Harness(home=home) as chat:
        chat.name = "demo"
        chat.set("LOGIN", "hunter22")  # Nothing is declared yet.
        chat.configure({"plugins": {"demo": {"CITY": "Oslo", "LOOSE": 1}}})
        chat.install(folder(tmp_path, CONFIGURED))
        shown = settings_of(chat)
        assert all(key.islower() for key in shown)
        assert (shown["login"]["is_set"], shown["city"]["value"]) == (True, "Oslo")
        assert "hunter22" not in json.dumps(shown)
        change(chat, code="7")
        change(chat, CODE="1.10")
        assert chat.say("/show") == ["Oslo 1.10 3 1"]
        with pytest.raises(InvalidSettingsError, match="admin_user_ids"):
            change(chat, SUPERUSERS="[1]")
    table = user("plugins", "config", "demo", "LOGIN=hunter23", "DAYS=5").stdout
    rows = [line.split()[:2] for line in table.splitlines()[1:]]
    assert rows == [["days", "5"], ["login", "********"]]


def test_set_takes_effect_in_dev_and_in_tests(tmp_path):
    with Harness(folder(tmp_path, CONFIGURED, files={".env": "LOOSE=1\nCODE=x"})) as chat:
        chat.set("CITY", "Rome")
        assert chat.say("/show") == ["Rome x 3 1"]
        chat.run(chat.runtime.configurer.change(chat.name, Change({"days": 5}), restart=False))
        assert chat.say("/show") == ["Rome x 5 1"]


def test_a_plugin_waits_for_a_required_setting(tmp_path):
    with Harness(folder(tmp_path, NEEDY)) as chat:
        assert state_of(chat).name == "waiting"
        change(chat, api_key="12345")
        assert chat.say("/key") == ["5"]


def test_plugins_that_cannot_load_are_named_and_the_rest_run(tmp_path):
    others = {
        "needy": NEEDY,
        "web": "nonebot.get_app()",
        "telegram": "import nonebot.adapters.telegram",
    }
    # A set that was waiting must not hold up those who join it.
    with Harness(folder(tmp_path / "before", NEEDY)) as chat:
        assert state_of(chat).name == "waiting"
        chat.strict = False
        chat.install(folder(tmp_path, "nonebot.load_builtin_plugin('echo')", **others))
        assert chat.say("/echo up") == ["up"]
        reason = state_of(chat).reason
        assert "plugins.needy failed: it lacks the setting api_key" in reason
        assert "plugins.web failed: it needs NoneBot's web server" in reason
        assert "plugins.telegram failed: it needs the adapter nonebot.adapters.telegram" in reason
        change(chat, api_key="123")
        assert chat.say("/key") == ["3"]


def test_data_is_in_the_data_folder_and_comes_back_with_a_snapshot(tmp_path):
    files = {"data/count.txt": "10", "words/unit.txt": "#"}
    project = folder(tmp_path, COUNTING, files=files)
    with Harness(project) as chat:
        assert chat.say("/count") == ["#11"]
        assert (chat.runtime.home.data / "demo/count.txt").read_text() == "11"
        broken = COUNTING + "\n    file.write_text('0')\n    raise ValueError('half way')"
        chat.strict = False
        with pytest.raises(StartError, match="half way"):
            chat.install(folder(tmp_path / "2", broken, files=files))
        assert chat.say("/count") == ["#12"]
    assert (project / "data/count.txt").read_text() == "10"
