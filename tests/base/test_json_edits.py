import json
import random

from hmapdev.base.json_edits import with_item, without_item


def test_edits_give_what_the_same_writer_would_have_written():
    chance = random.Random(3)
    items = ["a", 'b"]', "中文", {"k": "]", "n": [1, 2]}]
    for _ in range(300):
        style = {"indent": chance.choice([None, 2, "\t"]), "ensure_ascii": False}
        kind = chance.choice([items[:3], items[3:]])
        listed = chance.choices(kind, k=chance.randint(1, 3))
        document = {"x": {"list": ["["]}, "list": listed, "y": 1}
        text, item = json.dumps(document, **style), chance.choice(kind)
        index = chance.randrange(len(listed))
        edits = [
            (with_item(text, "list", item), [*listed, item]),
            (with_item(text, "list", item, index), [*listed[:index], item, *listed[index + 1 :]]),
            (without_item(text, "list", index), listed[:index] + listed[index + 1 :]),
        ]
        for edited, expected in edits:
            assert edited == json.dumps(document | {"list": expected}, **style)


def test_a_list_that_is_absent_or_empty_is_begun():
    assert with_item('{\n  "a": 1\n}\n', "list", "x") == '{\n  "a": 1,\n  "list": ["x"]\n}\n'
    for text in ("{}", '{"list": null}', '{"list": [ ]}'):
        assert with_item(text, "list", "x") == '{"list": ["x"]}'
    assert with_item('{\n\t"list": []\n}', "list", {}) == '{\n\t"list": [\n\t\t{}\n\t]\n}'
