"""The trace gives the true reason for each message that is refused, or gets no answer."""

import re

from hmapdev.bot.links.simulated.chat import Utterance
from tests.bot import families
from tests.bot.families import every_family

OFF = {"my_plugin": {"blocked_groups": [7]}}
ACCESS = {"blocked_users": [66], "blocked_groups": [6], "plugins": OFF}
CASES = [
    ({"message": "/sign"}, []),
    ({"message": "/wipe"}, [("right", "wipe is only for bot admins")]),
    ({"message": "/plugin off p", "group": 5}, [("right", "plugin is only for a group's admins")]),
    ({"message": "/sign", "user": 66}, [("rule", "the user 66 is blocked")]),
    ({"message": "/sign", "group": 6}, [("rule", "leaves out the group 6")]),
    ({"message": "/sign", "group": 7}, [("rule", "my_plugin is off in this group")]),
    ({"message": "/nothing"}, [("unmatched", "no command takes /nothing")]),
    ({"message": "hello"}, [("unmatched", "has no model")]),
    ({"message": "hello", "group": 5}, [("unaddressed", "does not address the bot")]),
    ({"message": "/mute", "group": 5, "user": 1, "admin": True}, []),
    ({"message": "hello", "group": 5, "at": [10000]}, [("mute", "the group is muted")]),
    ({"message": "/do act('set_group_kick', group_id=5, user_id=2)"}, [("right", "moderate")]),
    ({"message": "/do x('x.reload')"}, [("right", "while the plugin answers a bot admin")]),
]


def steps_of(harness, **said):
    return harness.run(harness.bot.chat.say(Utterance(**said))).steps


@every_family
def test_each_stop_has_its_cause_and_an_exception_its_line(start_plugin, family):
    harness = start_plugin(families.plugin_of(family), config={"access": ACCESS})
    for said, expected in CASES:
        stops = [step for step in steps_of(harness, **said) if step["kind"] == "stop"]
        assert [stop["cause"] for stop in stops] == [cause for cause, _ in expected], said
        for stop, (_, words) in zip(stops, expected, strict=True):
            assert words in stop["name"]
    with harness.raises("a secret detail"):
        [failure] = [s for s in steps_of(harness, message="/boom") if s["kind"] == "failure"]
    file, line = re.search(r"a secret detail \((\w+\.py), line (\d+)\)", failure["error"]).groups()
    [source] = (harness.runtime.home.plugins / "my_plugin").glob(f"**/{file}")
    assert "a secret detail" in source.read_text().splitlines()[int(line) - 1]
