import pytest

pytest.importorskip("lupa")


def test_banned_words_are_masked(plugin):
    plugin.call("censor_ban", word="C++")
    plugin.call("censor_ban", word="密码")
    fields = plugin.stage("before_output", final_text="C++ 的密码 is CC")
    assert fields["final_text"] == "*** 的*** is CC"
