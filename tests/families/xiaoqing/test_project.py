import json
import zipfile

import pytest

from hmapdev.build.builder import Options
from hmapdev.families.registry import open_project
from hmapdev.families.xiaoqing.builder import XiaoQingBuilder
from hmapdev.project.problems import Report
from tests.families.xiaoqing.helpers import HANDLE, command, folder, problems, subcommand
from tests.support import hmapdev, run_pytest, write_tree


def requirements(root):
    project = open_project(root, Report())
    builder = XiaoQingBuilder(project, Options())
    return list(builder.wanted(None).dependencies), list(project.report)


def names_in(path):
    with zipfile.ZipFile(path) as archive:
        return sorted(archive.namelist())


def test_a_new_project_passes_its_tests_and_gives_a_clean_archive(tmp_path):
    assert (
        "lowercase"
        in hmapdev("init", "My-Bot", "--template=xiaoqing", cwd=tmp_path, status=2).stderr
    )
    hmapdev("init", "greeter", "--template=xiaoqing", "--sdk=1.2.0", cwd=tmp_path)
    root = (tmp_path / "greeter").rename(tmp_path / "我的 插件")
    assert problems(root, "source") == []
    run_pytest(root)
    hmapdev("build", "--target=source", cwd=root)
    files = ["greeter/README.md", "greeter/main.py", "greeter/plugin.json"]
    assert names_in(root / "dist/greeter_source.zip") == files


def test_every_wrong_field_is_named_at_once(tmp_path):
    sub = [subcommand("x", contexts=["private"]), subcommand("y", aliases=["X"])]
    root = folder(
        tmp_path,
        HANDLE + "job = print",
        concurrency="serial",
        commands=[
            command("a", "b c"),
            {"name": "d", "triggers": ["d"]},
            command("e", "/e", contexts=["group"], subcommands=sub),
            command("E", "e"),
            "f",
        ],
        schedule=[{"handler": "job", "cron": {"hour": 25}, "group_ids": [1, 1]}],
        dependencies=[{"name": "python-dateutil"}],
        watch_files=["../x.json"],
    )
    assert {problem.field for problem in problems(root) if problem.severity == "error"} == {
        *("concurrency", "watch_files[0]", "dependencies[0].name", "commands"),
        *("commands[0].triggers[1]", "commands[1].help", "commands[2].triggers", "commands[4]"),
        *("commands[2].subcommands", "commands[2].subcommands[0].contexts", "commands[].triggers"),
        *("schedule[0].cron", "schedule[0].group_ids"),
    }


@pytest.mark.parametrize("entry", ["../main.py", "/main.py", "data/main.py", "a/__init__.py"])
def test_entries_that_xiaoqing_refuses(tmp_path, entry):
    assert [problem.field for problem in problems(folder(tmp_path, entry=entry))] == ["entry"]


def test_a_catalog_has_limits(tmp_path):
    deep = []
    for _ in range(8):
        deep = [subcommand("x", subcommands=deep)]
    wide = [subcommand(f"x{n}") for n in range(512)]
    commands = [command("a", subcommands=deep), command("b", subcommands=wide)]
    found = [problem.message for problem in problems(folder(tmp_path, commands=commands))]
    assert found == ["is over 8 levels deep", "has over 512 commands and subcommands"]


def test_an_unknown_key_stops_only_a_source_archive(tmp_path):
    root = folder(tmp_path, commands=[command("a", priorty=1)])
    (warning,) = problems(root)
    assert (warning.severity, warning.hint) == ("warning", 'Did you mean "priority"?')
    errors = [each.field for each in problems(root, "source") if each.severity == "error"]
    assert errors == ["commands[0].priorty"]


def test_imports_that_cannot_work_are_named_before_running(tmp_path):
    code = """\
        from core.plugin_base import segments, nonesuch
        from core.server import InboundServer
        from core import args, app
        from plugins.chat import main
        from plugins.demo import helper
        import mystery
        try:
            import plugins.voice, optional_thing
        except ImportError:
            pass
    """
    root = folder(tmp_path, code, {"helper.py": ""}, commands=[], dependencies=[{"name": "other"}])
    assert sorted(problem.message.split(", and")[0] for problem in problems(root)) == [
        "core.app is not supported, so the plugin cannot run here",
        "core.plugin_base.nonesuch is not supported, so the plugin cannot run here",
        "core.server.InboundServer is not supported, so the plugin cannot run here",
        "nothing provides the module mystery",
        "nothing provides the module optional_thing, so the plugin runs without it",
        "nothing provides the module other",
        "plugins.chat is not this plugin",
    ]


def test_well_known_imports_are_mapped_unless_declared_or_optional(tmp_path):
    code = "import bs4, cv2, mystery\ntry:\n    import scipy\nexcept ImportError:\n    pass\n"
    listed = [{"name": "yaml"}, {"name": "pandas", "required": False}, {"name": "json"}]
    root = folder(tmp_path, code, {"requirements.txt": "OpenCV_Python"}, dependencies=listed)
    found, said = requirements(root)
    assert found == ["OpenCV_Python", "beautifulsoup4", "pyyaml"]
    assert [(each.code, each.file) for each in said] == [
        ("dependency-inferred", "main.py"),
        ("dependency-inferred", "plugin.json"),
    ]


@pytest.mark.parametrize(
    ("code", "packages"),
    [
        (HANDLE, []),
        ("def init(context):\n    context.http_session", ["aiohttp"]),
        ("from core import image_validation", ["pillow"]),
        ("from core import safe_http", ["aiohttp>=3.10"]),
        ("from core.plugin_base import qr_image", ["pillow", "qrcode"]),
        (
            "from core import bounded_http as h\nh.requests_request_bounded",
            ["aiohttp", "requests", "urllib3>=2.2"],
        ),
    ],
)
def test_what_core_needs_is_added(tmp_path, code, packages):
    assert requirements(folder(tmp_path, code)) == (packages, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_requirements_as_people_save_them(tmp_path, encoding):
    lines = [
        "# 依赖",
        "httpx>=0.28  # 请求",
        "",
        "six==1.17.0 \\",
        "  --hash=sha256:00",
        "-r a/b.txt",
    ]
    files = {
        "requirements.txt": "\r\n".join(lines).encode(encoding),
        "a/b.txt": "rich\n-r ../requirements.txt",
        "plg.json": '{"dependencies": ["idna"]}',
    }
    expected = ["httpx>=0.28", "idna", "rich", "six==1.17.0"]
    assert requirements(folder(tmp_path, files=files)) == (expected, [])


def test_lines_that_are_no_requirement(tmp_path):
    text = "asyncio\n-i http://127.0.0.1:9/simple\n--pre\n-r gone.txt\n"
    found, said = requirements(folder(tmp_path, files={"requirements.txt": text}))
    assert found == []
    assert [each.severity for each in said] == ["warning", "warning", "error", "error"]
    assert [each.line for each in said] == [1, 2, 3, 4]


def test_data_ships_only_on_request_but_a_local_run_has_it(tmp_path, start_plugin):
    code = """
        def handle(command, args, event, context):
            if args:
                (context.data_dir / "words.txt").write_text(args)
            places = context.plugin_dir / "data", context.data_dir
            return " ".join((place / "words.txt").read_text() for place in places)
    """
    root = folder(tmp_path, code, {"data/words.txt": "a", "data/users/1.json": "{}"})
    assert [problem.code for problem in problems(root)] == ["data-skipped"]
    write_tree(root, {".hmapignore": "!/data/words.txt\n"})
    hmapdev("build", "--target=source,native", cwd=root)
    for archive in (*root.glob("dist/*.zip"), *root.glob("dist/*.hmap")):
        data = [name.partition("demo/")[2] for name in names_in(archive) if "/data/" in name]
        assert data == ["data/words.txt"]

    (root / ".hmapignore").unlink()
    plugin = start_plugin(root)
    assert plugin.say("/demo") == ["a a"]
    plugin.install(write_tree(root, {"data/words.txt": "b", "v": "2"}))
    assert plugin.say("/demo") + plugin.say("/demo mine") == ["b b", "b mine"]
    plugin.install(write_tree(root, {"data/words.txt": "c", "v": "3"}))
    assert plugin.say("/demo") == ["c mine"]


def test_the_kernels_manifest_comes_from_xiaoqings(tmp_path):
    root = folder(tmp_path, version="2.1", enabled=False)
    hmapdev("build", cwd=root)
    manifest = json.loads((root / "build/plugin.json").read_bytes())
    assert (manifest["version"], manifest["auto_start"]) == ("2.1", False)
    write_tree(root, {"plg.json": '{"name": "other"}'})
    assert [problem.field for problem in problems(root)] == ["name"]
