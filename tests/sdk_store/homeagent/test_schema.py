import enum
from dataclasses import dataclass
from typing import Annotated, Literal, NotRequired, TypedDict

import pytest

from homeagent import Plugin, PluginError, docstrings, schema


class Colour(enum.Enum):
    RED = "red"


class Point(TypedDict):
    x: int


@dataclass
class Box:
    size: float
    label: str = ""


def draw(
    count: int,
    mode: Literal["a", "b"] = "a",
    colour: Colour = Colour.RED,
    points: list[Point] | None = None,
    box: Annotated[Box, "The frame."] = None,
):
    """Draw things.

    Args:
        count: How many,
            at most.
        mode (str): The style.

    Nothing is saved.
    """


summary, notes = docstrings.describe(draw)
shape = schema.parameters_of(draw, notes)


def test_the_docstring_is_split_between_tool_and_arguments():
    assert summary == "Draw things.\n\n\nNothing is saved."
    assert notes == {"count": "How many, at most.", "mode": "The style."}


def test_sphinx_parameters():
    def tool():
        """Do it.

        :param str who: The name.
        """

    assert docstrings.describe(tool) == ("Do it.", {"who": "The name."})


def test_the_schema_follows_the_hints():
    properties = shape.schema["properties"]
    assert shape.schema["required"] == ["count"]
    assert properties["count"] == {"type": "integer", "description": "How many, at most."}
    assert properties["colour"] == {"type": "string", "enum": ["red"], "default": "red"}
    assert properties["points"]["anyOf"][0]["items"]["required"] == ["x"]
    assert (properties["box"]["description"], properties["box"]["required"]) == (
        "The frame.",
        ["size"],
    )


def test_values_become_what_the_hints_ask_for():
    converted = shape.convert({"count": 2.0, "colour": "red", "box": {"size": 1}}, "")
    assert converted == {"count": 2, "colour": Colour.RED, "box": Box(1.0)}
    assert type(converted["count"]) is int


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "count: required"),
        ({"count": "2"}, 'count: expected integer, got "2"'),
        ({"count": True}, "expected integer"),
        ({"count": 1.5}, "expected integer"),
        ({"count": 1, "mode": "c"}, "mode: expected one of"),
        ({"count": 1, "points": [{"x": None}]}, r"points\[0\].x: expected integer"),
        ({"count": 1, "cuont": 1}, "cuont: unknown argument"),
        ([], "expected object"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(PluginError, match=message):
        shape.convert(arguments, "")


def test_mistakes_are_refused_where_they_are_declared():
    plugin = Plugin()

    def unusable(data: bytes): ...

    with pytest.raises(TypeError, match="no JSON form"):
        plugin.tool(unusable)
    with pytest.raises(ValueError, match="ASCII"):
        plugin.tool(name="你好")(lambda: "")
    with pytest.raises(ValueError, match="choose from on_input"):
        plugin.stage("before_input")(lambda context: None)


class Postponed(TypedDict):
    a: "int"
    b: "NotRequired[str]"


@dataclass
class Tree:
    children: list["Tree"]


def test_a_postponed_not_required_is_seen():
    assert schema.shape_of(Postponed).schema["required"] == ["a"]


def test_a_type_that_contains_itself_is_refused():
    def walk(tree: Tree): ...

    with pytest.raises(TypeError, match="contains itself"):
        schema.parameters_of(walk, {})
