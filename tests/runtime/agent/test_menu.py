import random
import re

from hmapdev.runtime.agent.menu import Menu, mended, public_name
from hmapdev.runtime.agent.tools import Tool
from hmapdev.runtime.process.registrations import Offer
from tests.plugins import project

MANY = """
@plugin.on_start
async def register():
    for number in range(131):
        await plugin.kernel.call("tool.register", name=f"many_{number}")
"""
ODD = """
plugin.tool(name="query")(lambda: "a train")
plugin.output("c" * 47)(lambda output: None)
@plugin.on_start
async def register():
    schema = {"properties": {"ids": {"type": "array"}}}
    await plugin.kernel.call("tool.register", name="查询", **{"def": {"parameters": schema}})
"""


def test_no_plugin_spoils_the_request_or_crowds_out_another(tmp_path, start_plugin):
    agent = start_plugin(project(tmp_path, "many", MANY), project(tmp_path, "12306", ODD))
    agent.model.call_tool(public_name("12306_query"))
    agent.model.reply("done")
    assert agent.turn("go") == "done"
    request = agent.model.requests[-1]
    assert request["messages"][-1]["content"] == "a train"
    names = [tool["function"]["name"] for tool in request["tools"]]
    assert (len(names), sum(name.startswith("many_") for name in names)) == (128, 120)
    left_out = ", ".join(f"many_{number}" for number in range(120, 131))
    assert agent.logs == f"a model takes 128 tools, so it is not offered {left_out}"


def test_names_are_made_acceptable_and_stay_distinct():
    chance = random.Random(1)
    stems = ["", "x" * 62]
    names = {chance.choice(stems) + "".join(chance.choices("a1_-.天 ", k=4)) for _ in range(2000)}
    public = set(map(public_name, names))
    assert len(public) == len(names)
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name) for name in public)
    assert public_name("qq_send-1") == "qq_send-1"


def test_a_schema_is_mended_and_otherwise_kept():
    properties = {
        "n": {"type": "float", "minimum": 0, "required": True, "enum": []},
        "s": "str",
        "deep": {"anyOf": [{"type": ["list", "null"], "items": {"type": "array"}}]},
        "odd": {"type": "whatever", "description": None},
    }
    schema = {"type": "dict", "properties": properties, "required": ["n", "gone"], "oneOf": [{}]}
    [definition] = mended(Menu({"t": Tool(Offer("t", "", schema), "p", None)}).definitions())
    arrays = {"type": ["array", "null"], "items": {"type": "array", "items": {}}}
    assert definition["function"]["parameters"] == {
        "type": "object",
        "properties": {
            "n": {"type": "number", "minimum": 0},
            "s": {"type": "string"},
            "deep": {"anyOf": [arrays]},
            "odd": {},
        },
        "required": ["n"],
    }
