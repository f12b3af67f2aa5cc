"""One table of cases: what the owner is shown is what the plugin gets, in every family."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import pytest

from hmapdev.families.local import build_for_host
from hmapdev.runtime.settings.review import Change
from hmapdev.testing import Harness
from homeagent.wire.settings.definition import Definition
from tests.families.go.fixtures import go_store  # noqa: F401
from tests.families.maibot import helpers as maibot
from tests.families.nonebot import helpers as nonebot
from tests.families.xiaoqing import helpers as xiaoqing
from tests.plugins import project
from tests.support import hmapdev, write_tree

NAME = "test_demo"
PYTHON = """
DEFAULTS = {"weather.city": "北京", "code": "", "limit": 5, "rate": 0.25, "loud": False}
DEFAULTS |= {"tags": ["a"], "hosts": {}, "passwd": "", "amap_key": ""}
declared = {key: plugin.setting(key, default) for key, default in DEFAULTS.items()}

@plugin.tool
async def read(args: str):
    return {"value": await declared[args].get()}
"""
LUA = """
return { start = function(sdk)
  local types = { ["weather.city"] = "string", code = "string", limit = "int", rate = "float",
    loud = "bool", tags = "list", hosts = "object", passwd = "string", amap_key = "string" }
  for key, kind in pairs(types) do sdk.settings.register_def { key = key, x_type = kind } end
  sdk.register_tool("test_demo_read", {}, function(a) return { text = sdk.get_setting(a.args) } end)
end }
"""
GO = """package main

import "gitcode.com/JianFeeeee/homeagent-sdk/sdk"

type demo struct{}

func NewPluginFactory(string, map[string]any) (sdk.Plugin, error) { return demo{}, nil }
func (demo) Name() string                                         { return "test_demo" }
func (demo) Stop() error                                          { return nil }

func (demo) Start(s *sdk.PluginSDK) error {
	for key, kind := range map[string]string{"weather.city": "string", "code": "string",
		"limit": "int", "rate": "float", "loud": "bool", "tags": "list", "hosts": "object",
		"passwd": "string", "amap_key": "string"} {
		s.Settings().RegisterDef(sdk.ConfigDef{Key: key, Type: kind})
	}
	read := func(args map[string]any) (any, error) {
		text, err := s.Settings().Get(args["args"].(string))
		return map[string]any{"text": text}, err
	}
	return s.RegisterTool("test_demo_read", sdk.ToolDef{Name: "test_demo_read"}, read)
}
"""
XIAOQING = """
import json

async def handle(command, args, event, context):
    value = context.get_secret(args)
    value = context.get_config(args) if value is None else value
    return json.dumps({"value": value}, default=dict)
"""
MAIBOT_MODEL = """
class Section(PluginConfigBase):
    config_version: str = "1"

class Weather(PluginConfigBase):
    city: str = "北京"

class Config(PluginConfigBase):
    plugin: Section = Field(default_factory=Section)
    weather: Weather = Field(default_factory=Weather)
    code: str = ""
    limit: int = 5
    rate: float = 0.25
    loud: bool = False
    tags: list[str] = ["a"]
    hosts: dict[str, int] = {}
    passwd: str = ""
    amap_key: str = ""
"""
MAIBOT = """
config_model = Config

@Tool("read")
async def read(self, args, **_):
    return {"value": eval(f"self.config.{args}")}
"""
NONEBOT = f"""
from pydantic import BaseModel as PluginConfigBase, Field
{MAIBOT_MODEL}
at_import = get_plugin_config(Config)

@on_command("read").handle()
async def read(matcher: Matcher, key=CommandArg()):
    config = get_plugin_config(Config)
    await matcher.send(MessageSegment.text(json.dumps(dict(value=eval(f"config.{{key}}")))))
"""


class Case(NamedTuple):
    key: str
    value: object
    origin: str
    config: dict | None = None
    secrets: dict | None = None
    # What a person types, one change after another. None removes a value.
    entered: Sequence[dict] = ()
    is_secret: bool = False


CITY = "weather.city"
CASES = {
    "a dotted key": Case(CITY, "Paris", "config.json", {CITY: "Paris"}),
    "a section": Case(CITY, "Paris", "config.json", {"weather": {"city": "Paris"}}),
    "dots over a section": Case(CITY, "A", "config.json", {CITY: "A", "weather": {"city": "B"}}),
    "a null gives way": Case("code", "c", "config.json", {"code": "c"}, {"code": None}),
    "secrets.json over config.json": Case(
        CITY, "Oslo", "secrets.json", {CITY: "Paris"}, {"weather": {"city": "Oslo"}}, is_secret=True
    ),
    "stored over a file": Case(CITY, "Rome", "stored", {CITY: "Paris"}, entered=[{CITY: "Rome"}]),
    "the file again": Case(
        CITY, "Paris", "config.json", {CITY: "Paris"}, entered=[{CITY: "Rome"}, {CITY: None}]
    ),
    "a section after its key": Case(
        CITY,
        "Oslo",
        "stored",
        {CITY: "Paris"},
        entered=[{CITY: "Rome"}, {"weather": '{"city": "Oslo"}'}],
    ),
    "a key after its section": Case(
        CITY,
        "Rome",
        "stored",
        {CITY: "Paris"},
        entered=[{"weather": '{"city": "Oslo"}'}, {CITY: "Rome"}],
    ),
    "text stays text": Case("code", "1.10", "stored", {"code": "a"}, entered=[{"code": "1.10"}]),
    "leading zeros": Case("code", "007", "stored", entered=[{"code": "007"}]),
    "a long number": Case("limit", 2198972886, "stored", entered=[{"limit": "2198972886"}]),
    "a trailing zero": Case("rate", 0.5, "stored", entered=[{"rate": "0.50"}]),
    "a number again": Case("rate", 1.5, "stored", entered=[{"rate": "1.0"}, {"rate": "1.5"}]),
    "a switch": Case("loud", False, "stored", {"loud": True}, entered=[{"loud": "off"}]),
    "a list": Case("tags", ["x y", "中"], "stored", {"tags": ["a"]}, entered=[{"tags": "x y,中"}]),
    "a list of one": Case("tags", ["7"], "stored", {"tags": ["a"]}, entered=[{"tags": "7"}]),
    "dots in an object": Case("hosts", {"a.org": 1}, "config.json", {"hosts": {"a.org": 1}}),
    "that object, edited": Case(
        "hosts",
        {"example.com": 2},
        "stored",
        entered=[{"hosts": '{"example.com": 1, "old": 1}'}, {"hosts": '{"example.com": 2}'}],
    ),
    "passwd": Case("passwd", "hunter22", "config.json", {"passwd": "hunter22"}, is_secret=True),
    "amap_key": Case(
        "amap_key", "k-1234", "stored", entered=[{"amap_key": "k-1234"}], is_secret=True
    ),
    "a secret of digits": Case(
        "passwd", "123456", "stored", {}, {"passwd": "old one"}, [{"passwd": "123456"}], True
    ),
    "a secret inside": Case(
        "hosts", {"passwd": 9876}, "stored", entered=[{"hosts": '{"passwd": 9876}'}], is_secret=True
    ),
}


def plugin_of(family, root, request):
    manifest = {"name": NAME, "version": "1.0.0", "sdk": "1.2.0", "language": family}
    if family == "lua":
        pytest.importorskip("lupa")
        return write_tree(root, {"plg.json": json.dumps(manifest), "main.lua": LUA})
    if family == "go":
        env = request.getfixturevalue("go_store")
        write_tree(root / "code", {"plg.json": json.dumps(manifest), "plugin.go": GO})
        hmapdev("build", root / "code", "--target", "native", "--outdir", root, env=env)
        return next(root.glob("*.hmap"))
    if family == "xiaoqing":
        return xiaoqing.folder(root, XIAOQING, name=NAME, commands=[xiaoqing.command("read")])
    if family == "maibot":
        return maibot.folder(root, MAIBOT, top=MAIBOT_MODEL)
    if family == "nonebot":
        return nonebot.folder(root, NONEBOT, name=NAME)
    return project(root, NAME, PYTHON)


@pytest.fixture(scope="module", params=["python", "go", "lua", "xiaoqing", "maibot", "nonebot"])
def plugin(request, tmp_path_factory):
    with Harness(plugin_of(request.param, tmp_path_factory.mktemp("family"), request)) as harness:
        harness.fresh = harness.do(lambda: harness.runtime.settings.snapshot(NAME))
        harness.has_tools = request.param != "nonebot"
        yield harness


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_plugin_gets_what_the_owner_is_shown(plugin, case):
    runtime = plugin.runtime
    plugin.do(lambda: runtime.settings.restore(NAME, plugin.fresh))
    runtime.home.edit_config(lambda file: file.update(plugins={NAME: case.config}))
    runtime.home.edit_secrets(lambda file: file.update(plugins={NAME: case.secrets}))
    plugin.do(runtime.settings.reread)
    for values in case.entered:
        plugin.run(runtime.configurer.change(NAME, Change(values, typed=True), restart=False))

    answer = plugin.do(lambda: runtime.configurer.describe(NAME))
    records = {record["key"]: record for record in answer["settings"]}
    # Where nothing is declared, a key that was entered inside its section is shown with that.
    record = records.get(case.key) or records["weather"] | records["weather"]["value"]
    shown = record["city"] if "city" in record else record["value"]
    kind = Definition.like(case.key, case.value)
    assert (record["origin"], record["secret"]) == (case.origin, case.is_secret)
    assert json.dumps(shown) == json.dumps(None if case.is_secret else case.value)
    assert "city" in record or record["type"] == kind.kind
    assert not any(each["problem"] for each in records.values())

    if plugin.has_tools:
        result = plugin.call(f"{NAME}_read", args=case.key)
    else:
        result = {"content": plugin.say(f"/read {case.key}")[0]}
    result = json.loads(result["content"]) if "content" in result else result
    got = kind.read(result["text"]) if "text" in result else result["value"]
    assert json.dumps(got) == json.dumps(case.value)


@pytest.mark.parametrize("family", ["python", "maibot", "nonebot"])
@pytest.mark.parametrize("is_stored", [True, False], ids=["stored", "--set"])
def test_text_like_a_number_is_kept_as_typed_before_the_first_start(
    tmp_path, request, family, is_stored
):
    source, home = plugin_of(family, tmp_path, request), ("--home", tmp_path / "home")
    options = ["--set", "code=1.10", *home]
    if is_stored:
        hmapdev("install", build_for_host(source, tmp_path).path, *home)
        hmapdev("plugins", "config", NAME, "code=1.10", *home)
        source, options = NAME, home
    if family == "nonebot":
        read = ["say", source, "/read code and at_import.code"]
    else:
        read = ["call", source, f"{NAME}_read", '{"args": "code"}']
    for _ in range(2):
        assert "1.10" in hmapdev(*read, *options).stdout
