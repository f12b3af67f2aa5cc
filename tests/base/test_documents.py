import pytest

from hmapdev.base.documents import parse_json
from hmapdev.base.errors import HmapError
from tests.support import PATIENCE, hmapdev, write_tree


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ('{"plugins": {"a": 1}, "x": 1, "plugins": {}}', "plugins"),
        ('[{"a": {"城市": 1, "\\u57ce\\u5e02": 1}}]', "城市"),
    ],
)
def test_a_repeated_key_is_named_at_any_depth(text, key):
    with pytest.raises(HmapError, match=f'f.json: the key "{key}" is given twice'):
        parse_json(text.encode(), "f.json")


def test_the_same_key_in_two_objects_is_no_repeat():
    assert parse_json(b'{"a": {"k": 1}, "b": {"k": 2}}', "f") == {"a": {"k": 1}, "b": {"k": 2}}


def test_run_leaves_secrets_with_a_repeated_key_as_they_are(tmp_path):
    text = '{"plugins": {"a": {"key": "first"}}, "plugins": {"b": {"key": "second"}}}'
    write_tree(tmp_path, {"secrets.json": text})
    done = hmapdev("run", "--home", tmp_path, "--manage", "127.0.0.1:0", status=1, timeout=PATIENCE)
    assert 'the key "plugins" is given twice' in done.stderr
    assert (tmp_path / "secrets.json").read_text() == text
