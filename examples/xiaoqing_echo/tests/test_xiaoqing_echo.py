def test_in_chat(plugin):
    assert plugin.say("/echo hi") == ["hi"]
    assert plugin.say("/回显 你好", group=100) == ["你好"]
    assert plugin.say("echo hi", group=100) == []


def test_as_a_tool(plugin):
    assert plugin.call("xiaoqing_echo_echo", args="hi") == {"content": "hi"}
