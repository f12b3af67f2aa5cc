def test_the_model_answers(plugin):
    model = plugin.route("answer")
    model.reply("因为散射。")
    assert plugin.say("/ask 天为什么是蓝的") == ["因为散射。"]
    assert model.requests[0]["messages"][-1]["content"] == "天为什么是蓝的"


def test_a_failure_is_logged_and_not_shown(plugin):
    (reply,) = plugin.say("/ask 在吗")
    assert reply.startswith("操作失败")
    plugin.wait_for(lambda: "ai.routes.answer" in plugin.logs)
