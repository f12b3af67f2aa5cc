"""The config.toml that the adapter writes holds defaults, which are nobody's choice."""

import json
import tomllib

import pytest

from hmapdev.testing import Harness
from tests.families.maibot.helpers import folder, run
from tests.released.stored import SECOND, runs_greeter, unpacked

FILE = "plugins/test_demo/plugins/test_demo/config.toml"


@pytest.fixture
def start(tmp_path):
    def values(greeting, times=1):
        model = f"""
        class Section(PluginConfigBase):
            config_version: str = "1"
            greeting: str = {greeting!r}
            times: int = {times}

        class Config(PluginConfigBase):
            plugin: Section = Field(default_factory=Section)
        """
        with Harness(folder(tmp_path, "config_model = Config", top=model), home=home) as plugin:
            got = run(plugin, "self.config.plugin.model_dump()")
        assert tomllib.loads((home / FILE).read_text())["plugin"] == got
        return got["greeting"], got["times"]

    home = tmp_path / "home"
    return values


def test_a_new_default_applies_and_a_choice_stays(start, tmp_path):
    file = tmp_path / "home" / FILE
    assert [start("first"), start("second")] == [("first", 1), ("second", 1)]
    assert not file.with_name("config_back").exists()

    edited = file.read_text().replace("times = 1", "times = 2  # mine")
    file.write_text(edited)
    assert (start("second", times=2), file.read_text()) == (("second", 2), edited)
    assert start("third", times=3) == ("third", 2)
    assert [path.read_text() for path in file.with_name("config_back").iterdir()] == [edited]


@pytest.mark.parametrize(("comment", "greeting"), [("", "second"), ("# mine\n", "first")])
def test_a_file_without_a_record_follows_only_if_untouched(start, tmp_path, comment, greeting):
    start("first")
    (tmp_path / "home/data/test_demo/.defaults.json").unlink()
    with (tmp_path / "home" / FILE).open("a") as file:
        file.write(comment)
    start("first")
    assert start("second") == (greeting, 1)


@runs_greeter
def test_a_file_from_the_second_release_is_left_as_it_is(tmp_path):
    home = unpacked("home", tmp_path, SECOND)
    file = home / "plugins/local_greeter/plugins/local_greeter/config.toml"
    before = file.read_bytes()
    with Harness(home=home) as harness:
        harness.run(harness.runtime.supervisor.reload(["local_greeter"]))
        assert json.loads(harness.call("local_greeter_settings")["content"])["times"] == 2
    assert file.read_bytes() == before
