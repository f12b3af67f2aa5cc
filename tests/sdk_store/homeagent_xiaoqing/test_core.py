import logging
import shlex
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from homeagent_xiaoqing.core import args, plugin_base, public_errors, router, sensitive_audit
from homeagent_xiaoqing.core.clock import now_in_configured_timezone
from homeagent_xiaoqing.core.log import LogEvent
from homeagent_xiaoqing.core.message import extract_text, iter_message_segments
from homeagent_xiaoqing.core.models import PluginManifest
from homeagent_xiaoqing.core.plugin_base import bounded_external_text, load_json, text, write_json
from homeagent_xiaoqing.session import Session, from_record, to_record
from tests.families.xiaoqing.helpers import command, subcommand

quick = settings(derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("raw", "tokens", "options"),
    [
        ("add x --cat=w -p 2", ["add", "x"], {"cat": "w", "p": "2"}),
        ("-abc -5 - --中文", ["-abc", "-5", "-", "--中文"], {}),
        ("-a --b -n -5 -n -6 --e= z", ["z"], {"a": "true", "b": "true", "n": "-6", "e": ""}),
        ("-a -- -b --", ["-b", "--"], {"a": "true"}),
        (r"""'a b' "c" d\ e #f""", ["a b", "c", "d e", "#f"], {}),
        ("it's fine", ["it's", "fine"], {}),
    ],
)
def test_parse(raw, tokens, options):
    assert args.parse(raw) == args.ParsedArgs(raw, tokens, options)


def test_parsed_arguments_and_integers():
    parsed = args.parse("a b c -v")
    assert (parsed.first, parsed.second, parsed.rest(1), len(parsed)) == ("a", "b", "b c", 3)
    assert (parsed.get(-1, "-"), parsed.has("v"), parsed.opt("w", "d")) == ("-", True, "d")
    assert (bool(args.parse("-v")), bool(args.parse(" "))) == (True, False)
    words = ["+5", "-1", "11", "５", "1_0", " 5", "9" * 5000]
    assert [args.parse_int(w, minimum=0, maximum=10) for w in words] == [5, *[None] * 6]
    with pytest.raises(ValueError, match="quotation"):
        args.tokenize("'a", strict=True)
    with pytest.raises(ValueError, match="100,000"):
        args.parse("a" * 100_001)


@quick
@given(st.lists(st.text()), st.text("-a= '\"\\"))
def test_quoted_words_survive_and_nothing_breaks_the_parser(words, noise):
    assert args.parse(shlex.join(["--", *words])).tokens == words
    assert args.tokenize(" ".join(map(args.quote_token, words))) == words
    assert args.parse(noise).raw == noise


def test_segments(tmp_path):
    assert plugin_base.segments("") == [text("")]
    assert [plugin_base.segments(value) for value in (None, text("a"), ("a",), 1)] == [[]] * 4
    assert plugin_base.image(tmp_path / "a 图")["data"]["file"].endswith("/a%20%E5%9B%BE")
    assert plugin_base.build_action([text("a")], 1, 2)["params"]["group_id"] == 2
    assert plugin_base.build_action([], 1, 2) is None
    assert plugin_base.split_message_segments([text("a\nbcd")], 3) == [[text("a\n")], [text("bcd")]]
    assert plugin_base.head_tail_preview("abcdefgh", 4, marker="…") == "ab…h"
    assert plugin_base.head_tail_preview("abcdefgh", 2, marker="...") == "ab"
    assert not plugin_base.has_control_characters("a\n\x85", allow_formatting_whitespace=True)
    assert plugin_base.has_control_characters("\x85", include_c1=True)


@pytest.mark.parametrize(
    ("value", "options", "expected"),
    [
        (" \x1b[31ma\r\nb\x00\x1b]0;title\x07\ud800 ", {}, "a\nb ?"),
        (1.5, {}, "1.5"),
        (True, {}, "none"),
        (float("nan"), {}, "none"),
        ("\x00", {}, "none"),
        ("abcdefgh", {}, "abcde…"),
        ("中文中文", {}, "中文…"),
        ("abcdefgh", {"truncate": False}, "none"),
    ],
)
def test_bounded_external_text(value, options, expected):
    limits = {"max_chars": 6, "max_bytes": 10, "default": "none"}
    assert bounded_external_text(value, **limits, **options) == expected


@quick
@given(st.text(), st.text(max_size=3), st.integers(1, 9), st.integers(1, 9))
def test_bounded_text_keeps_both_limits(value, suffix, chars, size):
    result = bounded_external_text(value, max_chars=chars, max_bytes=size, suffix=suffix)
    assert len(result) <= chars
    assert len(result.encode()) <= size


def test_json_files_lose_nothing(tmp_path):
    path = tmp_path / "new/a.json"
    assert (load_json(path), load_json(path, [])) == ({}, [])
    write_json(path, {"名": 1})
    path.chmod(0o600)
    write_json(path, {"名": 2})
    with pytest.raises(ValueError, match="JSON compliant"):
        write_json(path, float("nan"))
    assert path.read_text("utf-8") == '{\n  "名": 2\n}'
    path.write_text("{broken")
    with pytest.raises(ValueError, match="property name"):
        load_json(path, raise_on_error=True)
    assert load_json(path) == load_json(path, raise_on_error=True) == {"名": 1}
    assert path.with_suffix(".json.corrupt").read_text() == "{broken"
    assert {file.stat().st_mode & 0o777 for file in path.parent.iterdir()} == {0o600}


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.binary() | st.text(),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@quick
@given(values)
def test_a_sessions_data_comes_back_as_it_went(value):
    session = Session(1, None, "demo", {"value": value}, 5.0)
    assert repr(from_record((1, None), to_record(session))) == repr(session)


def test_logs_hold_no_secret(caplog):
    logger = logging.getLogger("demo")
    context = SimpleNamespace(request_id="0a1b2c3d", secrets={"plugins": {"demo": ["hunter2"]}})
    error = OSError("hunter2 http://me:hunter3@localhost/?api_key=hunter4&q=kept Bearer hunter5")
    reply = public_errors.public_error_message(context, error, logger=logger, component="demo")
    assert reply == "操作失败，请稍后重试（错误码：XQ-PLUGIN-UNEXPECTED；request_id：0a1b2c3d）"
    assert public_errors.public_error_response(context, error, component="demo") == [text(reply)]
    public_errors.log_public_error(context, error, component="quiet")
    assert "quiet failed" in caplog.text
    logger.error(LogEvent("login", api_key="hunter8", user={"text": "hunter9"}, note="a hunter"))
    sensitive_audit.log_sensitive_operation(
        logger, "shell", payload="hunter6", job_id="a\nhunter7", level=logging.ERROR
    )
    assert "hunter" not in caplog.text
    assert "q=kept" in caplog.text
    assert sensitive_audit.summarize_sensitive("hunter6").fingerprint in caplog.text
    assert sensitive_audit.summarize_sensitive("中")[:3] == ("text", 1, 3)


def test_a_log_event_shows_what_is_plain():
    event = LogEvent("sent", name=None, reason_code="ok", n=2, error=OSError("x"), to={"ids": [1]})
    assert str(event) == "sent reason_code=ok n=2 error=OSError to.ids=[1 items]"


def test_values_from_a_config():
    base = plugin_base
    assert [base.config_bool(value, True) for value in (False, 0, "no")] == [False, True, True]
    ints = [base.config_int(value, 5, minimum=1, maximum=9) for value in (0, 99, True, 2.0)]
    floats = [base.config_float(v, 5, minimum=1, maximum=9) for v in (2, 10**400, float("nan"))]
    assert (ints, floats) == ([1, 9, 5, 5], [2.0, 9.0, 5])
    assert [base.resolve_bot_name(value) for value in (" a ", " ", None)] == ["a", "小青", "小青"]
    assert [base.requester_user_id(None, {"user_id": each}) for each in (7, "7")] == [7, None]
    assert bounded_external_text("😀" * 3, max_chars=3) == "😀" * 3
    assert now_in_configured_timezone(None).utcoffset() == timedelta(hours=8)


@pytest.mark.parametrize(
    ("uri", "path"),
    [
        ("file:///a%20%E5%9B%BE", "/a 图"),
        ("FILE://localhost/a", "/a"),
        ("file:///C:/a", "C:/a"),
        ("file://C:/a", "C:/a"),
        ("file://server/share", "//server/share"),
        ("/a", None),
        ("base64://YQ==", None),
    ],
)
def test_file_uris(uri, path):
    assert plugin_base.file_uri_to_path(uri) == (path and Path(path))


def test_the_segments_of_an_event():
    message = [text("a"), "stray", text("b")]
    assert iter_message_segments({"message": message}) == (text("a"), text("b"))
    assert (iter_message_segments({"message": "a"}), extract_text(message)) == ((), "ab")


def test_a_plugin_can_build_and_show_its_own_catalog():
    drop = subcommand("drop", aliases=["rm"], contexts=["group"], examples=["/t drop 1", "x"])
    todo = command("todo", "t", admin_only=True, subcommands=[drop])
    (parsed,) = PluginManifest.model_validate({"name": "demo", "commands": [todo]}).commands
    root = router.build_command_catalog_node("demo", parsed.model_dump(), root=True)
    assert router.format_command_catalog(root, include_examples=True).splitlines() == [
        "📚 demo 命令目录",
        "",
        "• [demo.todo] /todo",
        "  Runs todo",
        "  别名: t",
        "  权限: bot_admin; 场景: private/group",
        "  • [demo.todo.drop] drop",
        "    Runs drop",
        "    别名: rm",
        "    权限: bot_admin; 场景: group",
        "    示例: /t drop 1",
    ]
    invocation = router.resolve_catalog_invocation(root, "RM 1")
    assert (invocation.chain, invocation.arguments) == (root.walk(), "1")
    context = SimpleNamespace(get_command_catalog=lambda: (root,))
    assert router.get_context_command_root(context, "demo.todo") is root
    assert router.get_context_command_root(object(), "demo.todo") is None
