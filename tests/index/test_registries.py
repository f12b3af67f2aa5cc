"""The registries of MaiBot and NoneBot, and the home's set of NoneBot plugins."""

import json
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.index.lookup import Lookup
from hmapdev.index.registries import KNOWN, parse_registry
from hmapdev.index.searching import search
from tests.build.dependencies.wheels import write_wheel
from tests.plugins import Service
from tests.support import PATIENCE, eventually, hmapdev

REMOTE = "https://example.org/plugins.json"
PLUGIN = """
from nonebot import on_command
import {uses}

@on_command("{name}").handle()
async def _(bot, event):
    await bot.send(event, "{version} with " + {uses}.VERSION)
"""


def nonebot_entry(name, version="1.0", **more):
    entry = {"project_link": f"nonebot_plugin_{name}", "module_name": f"nonebot_plugin_{name}"}
    return entry | {"version": version, "valid": True, "time": "2024-01-01T00:00:00Z"} | more


def maibot_entry(repository="https://example.org/a/b", **more):
    manifest = {"manifest_version": 2, "id": "me.demo", "version": "1.0.0", "name": "签到"}
    return {"id": "x", "manifest": manifest | {"urls": {"repository": repository}} | more}


def offered(*entries):
    return list(parse_registry(json.dumps(entries).encode(), REMOTE))


@pytest.mark.parametrize(
    "entry",
    [
        nonebot_entry("x", valid=False),
        nonebot_entry("x", supported_adapters=["nonebot.adapters.telegram"]),
        nonebot_entry("x", project_link="-r/etc/passwd"),
        nonebot_entry("x", version='1"]\n[tool.uv]'),
        nonebot_entry("x", time="9999-12-31T23:00:00Z"),
        maibot_entry(manifest_version=1),
        maibot_entry(id="../x"),
        *map(maibot_entry, ["--upload-pack=id", "ext::sh", "file:///etc", "/etc", None]),
        *map(maibot_entry, ["ssh://a/b", "https://me:pw@a/b", "http://a/b", "https://127.0.0.1/b"]),
        {"manifest": 3},
        7,
    ],
)
def test_an_entry_that_cannot_run_here_is_left_out(entry):
    assert offered(entry, nonebot_entry("Good")) == ["nonebot-plugin-good"]


def test_a_name_may_be_spelt_as_its_author_does(tmp_path):
    entries = [maibot_entry(), nonebot_entry("x"), nonebot_entry("y", valid=False)]
    (path := tmp_path / "PLUGINS.JSON").write_text(json.dumps(entries))
    lookup = Lookup([str(path)], [], "", may_switch=False)
    names = [lookup.offer_of(name)[1] for name in ("me.demo", "NoneBot_plugin.x")]
    assert names == ["me_demo", "nonebot-plugin-x"]
    assert not lookup.offer_of("nonebot_plugin_y")
    with pytest.raises(HmapError, match="left out"):
        lookup.named_source("nonebot-plugin-y")


def test_other_json_is_no_registry():
    with pytest.raises(HmapError, match="not a registry"):
        offered({"name": "x"})


def test_searching_names_the_registries_and_prints_their_text_as_text(tmp_path):
    user = partial(hmapdev, env={"HMAPDEV_HOME": str(tmp_path / "home")})
    said = user("search", status=1).stderr
    assert all(f"hmapdev index add {url}" in said for url in KNOWN.values())
    entries = [maibot_entry(description="\x1b]0;title\x07\ud800"), maibot_entry(id="a.b", name="")]
    (path := tmp_path / "注册 表.json").write_text(json.dumps(entries), "utf-16")
    assert "with 2 plugins" in user("index", "add", path).stdout
    (row,) = user("search", "签到").stdout.splitlines()[1:]
    assert row.startswith("me_demo")
    assert row.isprintable()


def test_indexes_are_asked_at_once_and_a_failure_hides_no_other(web_server):
    both = threading.Barrier(2, timeout=PATIENCE)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            both.wait()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps([maibot_entry()] if "good" in self.path else {}).encode())

    origin = web_server(Handler)
    found, failures = search([f"{origin}/bad.json", f"{origin}/good.json"], [])
    assert [each["source"] for each in found] == ["https://example.org/a/b"]
    assert len(failures) == 1


def dated_index(folder, dates):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.strip("/")
            files = [
                {"filename": path.name, "url": f"/{path.name}", "hashes": {}}
                | {"upload-time": dates.get(path.name.split("-py3")[0], "2023-01-01T00:00:00Z")}
                for path in folder.glob(f"{name.replace('-', '_')}-*.whl")
            ]
            is_file = name.endswith(".whl")
            body = (
                (folder / name).read_bytes() if is_file else json.dumps({"files": files}).encode()
            )
            self.send_response(200 if files or is_file else 404)
            self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_HEAD = do_GET  # noqa: N815

        def log_message(self, *_):
            pass

    return Handler


def test_the_life_of_a_set(tmp_path, web_server):
    wheels, registry, entries = tmp_path / "wheels", tmp_path / "plugins.json", {}

    def release(name, version, needs, code="", **more):
        code += PLUGIN.format(name=name, version=version, uses="drifting")
        module, headers = f"nonebot_plugin_{name}", [f"Requires-Dist: {needs}"]
        write_wheel(wheels, module, version, headers=headers, files={f"{module}/__init__.py": code})
        entries[name] = nonebot_entry(name, version, **more)
        registry.write_text(json.dumps(list(entries.values())))

    for version in ("1.0", "2.0"):
        write_wheel(wheels, "drifting", version)
    lately = {"time": "2026-01-01T00:00:00Z"}
    release("old", "1.0", "drifting<3")
    release("new", "1.0", "drifting", **lately)
    index = web_server(dated_index(wheels, {"drifting-2.0": "2025-01-01T00:00:00Z"}))

    with Service(tmp_path / "home") as service:
        user = partial(hmapdev, env={"HMAPDEV_HOME": str(service.home), "UV_INDEX": index})

        def answers(*names):
            return [
                user("say", f"nonebot-plugin-{name}", f"/{name}").stdout.strip() for name in names
            ]

        user("index", "add", registry)
        done = user("install", "nonebot-plugin-old", "nonebot_plugin_New")
        assert done.stderr.count("not confined from each other") == 2
        # The later one did not move the package that the earlier one was tested with.
        assert answers("old", "new") == ["1.0 with 1.0"] * 2
        (kept := service.home / "data/nonebot/kept.txt").write_text("data")

        release("new", "1.1", "drifting", "raise RuntimeError('broken')", **lately)
        assert "broken" in user("plugins", "upgrade", status=1).stderr
        assert "rolled back from 1.1" in user("plugins", "upgrade").stderr
        release("new", "1.2", "drifting", **lately)
        assert user("plugins", "upgrade").stdout == "upgraded nonebot-plugin-new 1.2\n"
        assert "from 1.2 to 1.0" in user("plugins", "rollback", "nonebot-plugin-new").stdout

        user("plugins", "remove", "nonebot-plugin-old", "--purge", status=1)
        release("strict", "1.0", "nonebot-plugin-new>1.1", **lately)
        assert "so it runs apart" in user("install", "nonebot-plugin-strict").stderr
        assert answers("strict") == ["1.0 with 2.0"]
        rows = [line.split()[:2] for line in user("plugins", "list").stdout.splitlines()[2:]]
        assert rows == [[f"nonebot-plugin-{name}", "1.0"] for name in ("new", "old", "strict")]

    release("new", "1.3", "drifting", "raise RuntimeError('broken')", **lately)
    assert user("plugins", "upgrade").stdout == "upgraded nonebot-plugin-new 1.3\n"
    with Service(tmp_path / "home") as service:
        eventually(lambda: "so what ran before is put back" in service.log)
        assert "rolled back from 1.3" in user("plugins", "upgrade").stderr
        user("plugins", "remove", "nonebot-plugin-old")
        new, old, *_ = user("say", "nonebot", "/new", "/old").stdout.splitlines()
        assert (new, "with" in old) == ("1.0 with 1.0", False)
        assert kept.read_text() == "data"

    release("late", "1.0", "drifting", "import drifting; assert drifting.VERSION > '1.0'", **lately)
    user("install", "nonebot-plugin-late")
    with Service(tmp_path / "home"):
        rows = {line.split()[0]: line for line in user("plugins", "list").stdout.splitlines()}
        states = [rows[f"nonebot-plugin-{name}"].split()[2] for name in ("late", "new")]
        assert states == ["failed", "running"]
        advice = user("plugins", "status").stderr.rpartition("tested with: ")[2]
        for command in advice.split("&&"):
            user(*command.split()[1:])
        assert answers("late", "new") == ["1.0 with 2.0", "1.0 with 1.0"]
