def test_there_is_no_bonus_without_dice(plugin):
    assert plugin.say("/bonus") == ["没有骰子，领不了奖励"]
