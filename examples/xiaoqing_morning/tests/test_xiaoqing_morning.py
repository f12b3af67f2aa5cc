def test_each_group_is_greeted_and_the_count_survives_a_restart(start_plugin):
    plugin = start_plugin(config={"default_group_ids": [100, 200]})
    assert [sent["params"]["group_id"] for sent in plugin.run_schedule("greet")] == [100, 200]
    plugin.restart()
    (segment,) = plugin.run_schedule("greet")[0]["params"]["message"]
    assert "第 2 次" in segment["data"]["text"]
