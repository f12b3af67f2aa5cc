import json

import pytest

from homeagent_xiaoqing.core import ai, args, atomic_store, image_validation, message, private_files
from homeagent_xiaoqing.core.safe_http import split_https_url_on_hosts


def test_chinese_numbers():
    numbers = {"零": 0, "十": 10, "十二": 12, "两百": 200, "一百零五": 105, "一百二": 120}
    numbers |= {"一千零二十": 1020, "十二万": 120_000, "三万五": 35_000, "一万零三": 10_003}
    numbers |= dict.fromkeys(["", "12", "半", "二三", "二〇二"])
    assert {text: args.chinese_number(text) for text in numbers} == numbers


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ('Here {is} it: {"a": {"b": "}"}} and {"c": 1}', {"a": {"b": "}"}}),
        ('Not {"a": 1} but\n```json\n{"a": 2}\n```', {"a": 2}),
        ('```\nnone\n``` {"a": 1}', {"a": 1}),
        ('[1] {"a": ', None),
    ],
)
def test_the_first_json_object(text, found):
    assert ai.first_json_object(text) == found


def test_a_senders_name():
    senders = [
        {"card": "群", "nickname": "青"},
        {"card": " ", "nickname": " 青"},
        {"card": 1},
        None,
    ]
    assert list(map(message.sender_display_name, senders)) == ["群", "青", "", ""]


def test_a_url_on_known_hosts():
    assert split_https_url_on_hosts("HTTPS://A.test.:443/x", {"a.test"}).path == "/x"
    others = ["http://a.test", "https://u@a.test", "https://a.test:1", "https://a.test:x"]
    for url in (*others, "https://a.test.b.test", "https://a.test@b.test", "https://["):
        assert split_https_url_on_hosts(url, {"a.test"}) is None


def test_the_webs_image_types():
    formats = image_validation.WEB_IMAGE_MIME_FORMATS
    assert {
        mime: image_validation.WEB_IMAGE_FORMAT_EXTENSIONS[formats[mime]] for mime in formats
    } == {
        "image/gif": ".gif",
        "image/jpeg": ".jpg",
        "image/png": ".png",
        "image/webp": ".webp",
    }


def test_a_private_file_replaces_a_public_one(tmp_path):
    private_files.protect_directory(folder := tmp_path / "keys")
    (path := folder / "token.json").touch(0o644)
    private_files.write_private_json(path, {"key": "青"})
    assert json.loads(path.read_bytes()) == {"key": "青"}
    assert [each.stat().st_mode & 0o777 for each in (folder, path)] == [0o700, 0o600]
    private_files.write_private_json(tmp_path / "new/token.json", {})
    assert (tmp_path / "new").stat().st_mode & 0o777 == 0o700


def test_a_corrupt_file_is_kept(tmp_path):
    (path := tmp_path / "state.json").write_text("{")
    assert atomic_store.quarantine_corrupt_file(path).read_text() == "{"
    assert atomic_store.quarantine_corrupt_file(path, suffix=".bad") is None
