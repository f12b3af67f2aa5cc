def test_count(plugin):
    assert plugin.call("word_count_count", text="It's a well-known bot: 小青") == {"content": "6"}
