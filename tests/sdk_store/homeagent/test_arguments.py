from contextlib import suppress
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from homeagent import PluginError
from homeagent.chat.arguments import Syntax


def remind(
    message, minutes: int, text: str = "时间到", *, loud: bool = False, to: int | None = None
): ...
def roll(message, mode: Literal["sum", "max"], *sides: float): ...
def switch(message, on: bool): ...
def find(message, *, name: str): ...


def test_usage():
    assert Syntax(remind).usage("/r") == "/r <minutes> [text] [--loud] [--to <to>]"
    assert Syntax(roll).usage("/r") == "/r <sum|max> [sides...]"


@pytest.mark.parametrize(
    ("function", "text", "values", "options"),
    [
        (remind, "５", [5, "时间到"], {"loud": False, "to": None}),
        (remind, "5 it's  tea\ntime", [5, "it's  tea\ntime"], {"loud": False, "to": None}),
        (remind, '--to 7 5 "--loud" ', [5, "--loud"], {"loud": False, "to": 7}),
        (remind, "-5\u3000“喝 茶” --loud --to=8", [-5, "喝 茶"], {"loud": True, "to": 8}),
        (roll, "max 6 2.5", ["max", 6.0, 2.5], {}),
        (switch, "开", [True], {}),
        (find, '--name="a b=c"', [], {"name": "a b=c"}),
        (lambda message: None, '"anything --at all', [], {}),
    ],
)
def test_parsing(function, text, values, options):
    assert Syntax(function).parse(text) == (values, options)


@pytest.mark.parametrize(
    ("function", "text", "said"),
    [
        (remind, "", "缺少 minutes"),
        (remind, "soon", "minutes 应为整数"),
        (remind, "5 --lod", "没有 --lod 这个选项"),
        (remind, "5 --to", "--to 后面缺少值"),
        (roll, "min", "mode 应为 sum、max 之一"),
        (roll, "sum nan", "sides 应为数字"),
        (switch, "on off", "参数太多"),
    ],
)
def test_what_does_not_fit_is_named(function, text, said):
    with pytest.raises(PluginError, match=said):
        Syntax(function).parse(text)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(["5", " ", '"', "“", "”", "--to", "=", "sum", "\n", "a"])))
def test_any_text_is_parsed_or_refused(pieces):
    with suppress(PluginError):
        (minutes, text), _ = Syntax(remind).parse("".join(pieces))
        assert (type(minutes), type(text)) == (int, str)


def test_a_type_that_cannot_be_typed_is_refused_at_once():
    def wrong(message, tags: list[str]): ...

    with pytest.raises(TypeError, match=r"for several, use \*name"):
        Syntax(wrong)
