import re
from pathlib import Path

EXAMPLES = Path(__file__).parents[2]


def test_each_plugin_calls_the_other(start_plugin):
    bot = start_plugin(EXAMPLES / "maibot_dice", EXAMPLES / "maibot_scores")
    rolled, first = map(int, re.findall(r"\d+", bot.say("/roll")[0]))
    bonus, second = map(int, re.findall(r"\d+", bot.say("/bonus")[0]))
    assert (first, second) == (rolled, rolled + bonus)
