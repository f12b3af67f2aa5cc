import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from homeagent.wire.settings.text import KINDS, from_text, guess, to_text

awkward = st.text('12１a [],，、;"\n-', max_size=5)


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(
    awkward
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.booleans()
    | st.lists(awkward, max_size=3)
    | st.dictionaries(awkward, st.lists(st.integers()), max_size=2)
)
def test_every_value_is_read_back_as_it_was(value):
    back = from_text(to_text(value), KINDS[type(value)])
    assert (back, type(back)) == (value, type(value))


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("", []),
        (" 10001 １０００２;10003、10004，", ["10001", "10002", "10003", "10004"]),
        ("[1 2]", ["1", "2"]),
        ('[1, "a b"]', [1, "a b"]),
        ("New York, a;b\r\n北京、上海", ["New York", "a;b", "北京", "上海"]),
        ("[bot], me", ["[bot]", "me"]),
    ],
)
def test_lists_as_people_type_them(text, items):
    assert from_text(text, "list") == items


@pytest.mark.parametrize(
    ("text", "kind"),
    [("十分钟", "int"), ("1.5", "int"), ("nan", "float"), ("y?", "bool"), ("[]", "object")],
)
def test_a_text_of_another_kind_says_what_was_expected(text, kind):
    with pytest.raises(ValueError, match=r"^(a |true or false)"):
        from_text(text, kind)


def test_an_undeclared_setting_is_json_if_it_can_be():
    texts = ["2.198972886e+09", "0.5", "007", "NaN", '{"a": 1}', "北京", "<nil>"]
    assert list(map(guess, texts)) == [2198972886, 0.5, "007", "NaN", {"a": 1}, "北京", None]
    assert type(guess(texts[0])) is int
