def test_a_game(start_plugin):
    plugin = start_plugin(settings={"highest": 1})
    assert "1 到 1" in plugin.say("/guess")[0]
    assert plugin.say("5") == ["大了"]
    assert plugin.say("五") == ["请发送一个整数。"]
    assert plugin.say("0") == ["小了"]
    assert plugin.say("1") == ["猜对了！一共 3 次。"]
    assert plugin.say("1") == []


def test_each_player_has_their_own_game(plugin):
    plugin.say("/guess", user=1001, group=100)
    assert plugin.say("0", user=1002, group=100) == []
    assert plugin.say("0", user=1001, group=100) == ["小了"]
    assert plugin.say("退出", user=1001, group=100) == ["已退出当前对话"]
