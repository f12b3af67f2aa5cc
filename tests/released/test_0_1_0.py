"""What users stored with 0.1.0 opens whole."""

import sqlite3
from contextlib import closing

from hmapdev.testing import Harness
from tests.released.stored import FIRST, unpacked
from tests.support import hmapdev

DEFAULTS = {"city": "北京", "count": 1, "ratio": 0.5, "loud": False, "tags": ["a"], "token": ""}
CHANGED = {"count": 2198972886, "ratio": 0.25, "loud": True, "tags": ["x y", "中文"]}
KEPT = {
    "relations": ["tea"],
    "knowledge": ["龙井 is a green tea"],
    "documents": ["Cup"],
    "data": "in data",
    "folder": "in folder",
    "theme": '{"theme": "edited"}',
}


def test_a_signed_bundle_verifies_and_keeps_its_settings():
    hmapdev("verify", FIRST / "keeper.hmap", "--key", FIRST / "author.key.pub")
    with Harness(FIRST / "keeper.hmap") as keeper:
        assert keeper.call("keeper_settings") == DEFAULTS
        keeper.call("keeper_store")
        assert keeper.call("keeper_settings") == DEFAULTS | CHANGED
        assert keeper.call("keeper_kept") == KEPT


def test_a_chat_bundle_answers():
    with Harness(FIRST / "counter.hmap", settings={"label": "第"}) as counter:
        assert counter.say("/count") == ["第 1"]
        assert counter.say("/count") == ["第 2"]


def test_an_sdk_store_keeps_its_versions_and_its_choice(tmp_path):
    env = {"HOMEAGENT_SDK_DIR": str(unpacked("store", tmp_path))}
    assert hmapdev("sdk", "current", env=env).stdout == "v1.2.0\n"
    listed = hmapdev("sdk", "list", "--json", env=env).stdout
    assert "v1.1.0" in listed
    assert "/srv/homeagent-sdk" in listed


def test_a_home_keeps_its_plugins_settings_memory_and_files(tmp_path):
    home = unpacked("home", tmp_path)
    configured = {"city": "上海", "token": "not-a-real-token"}
    for count in (2, 3):
        with Harness(home=home) as bot:
            assert not bot.run(bot.runtime.supervisor.reload()).failed
            assert bot.call("keeper_settings") == DEFAULTS | CHANGED | configured
            assert bot.call("keeper_kept") == KEPT
            assert bot.say("/count") == [f"第 {count}"]
    assert [path.read_text() for path in home.rglob("mine.txt")] == ["kept"]
    with closing(sqlite3.connect(home / "runtime.db")) as database:
        texts = [text for (text,) in database.execute("SELECT processed_plain_text FROM messages")]
    assert "早上好" in texts


def test_a_home_s_plugins_can_be_upgraded(tmp_path):
    with Harness(FIRST / "keeper.hmap", home=unpacked("home", tmp_path)) as keeper:
        assert keeper.call("keeper_kept") == KEPT
