import json
import zipfile

import pytest

from tests.families.maibot.helpers import MANIFEST, folder, needs, unlocked_folder
from tests.families.xiaoqing import helpers as xiaoqing
from tests.support import hmapdev


def problems(root, *targets):
    """Apart from the lock that a first build would write."""
    return [each for each in xiaoqing.problems(root, *targets) if each.code != "lock-stale"]


def found(root, *targets):
    return {(problem.code, problem.field) for problem in problems(root, *targets)}


def package(name, versions=">=1"):
    return {"type": "python_package", "name": name, "version_spec": versions}


def test_every_broken_rule_is_reported_at_once(tmp_path):
    root = folder(
        tmp_path,
        version="1.0",
        license=" ",
        author={"name": "A", "url": "example.com"},
        urls={"repository": "https://example.com", "issues": "", "wiki": "https://example.com"},
        sdk={"min_version": "2.9.0", "max_version": "2.8.0"},
        capabilities=[""],
        i18n={"default_locale": "zh-CN", "supported_locales": ["en-US"]},
        dependencies=[*needs("test.demo"), package("six", "new")],
        llm_providers=[{"client_type": "a"}, {"client_type": "a"}],
        display={"icon": {"type": "local", "value": "../icon.png"}},
        changelog="NEWS.txt",
    )
    fields = "version license author.url urls.issues sdk capabilities[0] i18n.supported_locales"
    fields += " dependencies[0] dependencies[1].version_spec llm_providers display.icon.value"
    wrong = {("manifest-field", field) for field in (*fields.split(), "changelog")}
    assert found(root) == wrong | {("manifest-key", "urls.wiki")}


def test_one_package_under_two_spellings_is_a_repeat(tmp_path):
    twice = [package("typing_extensions"), package("Typing-Extensions")]
    assert found(folder(tmp_path, dependencies=twice)) == {("manifest-field", "dependencies")}


def test_version_1_is_explained(tmp_path):
    done = hmapdev("check", folder(tmp_path, manifest_version=1), status=1)
    assert "version 1 plugin" in done.stdout + done.stderr


def test_the_code_is_checked_without_being_run(tmp_path):
    body = """
        config_model = Config

        @HookHandler("jargon.extract.before_persist")
        async def plan(self, **_):
            await self.ctx.send.image("", "")
            await self.ctx.db.get("Messages")
            await self.ctx.market.search("x")

        @HookHandler("chat.recieve.before_process")
        async def misspelt(self, **_): ...
    """
    top = "class Config(PluginConfigBase): ...\nraise SystemExit(7)"
    old = {"min_version": "0.8.0", "max_version": "0.9.0"}
    root = folder(tmp_path, body, top=top, capabilities=["send_message"], host_application=old)
    report = {problem.code: problem for problem in problems(root)}
    assert report.keys() == {
        *("capability-alias", "capability-undeclared", "config-version", "host-range"),
        *("hook-unknown", "never-fired", "unsupported"),
    }
    assert "database.get" in report["capability-undeclared"].message
    assert "ctx.market.search" in report["unsupported"].message


def test_names_in_constants_long_calls_and_patterns_are_checked(tmp_path):
    body = """
        PATTERN = "^/roll (?P<sides"

        @HookHandler(names.RECEIVE)
        async def misspelt(self, **_):
            await self.ctx.statistics.local.models()
            await self.ctx.maisaka.append_context("", [])
            await self.ctx.maisaka.proactive.trigger("", "")

        @HookHandler(SENT, error_policy=ErrorPolicy.ABORT)
        async def sent(self, **_): ...

        @Command("roll", pattern=PATTERN)
        async def roll(self, **_): ...
    """
    files = {"names.py": "RECEIVE: str = 'chat.recieve.before_process'"}
    top = "from . import names\nSENT = 'send_service.after_send'"
    top += "\ndef for_newer_hosts(): return HookHandler('not.yet')"
    root = folder(tmp_path, body, files, top, capabilities=["maisaka.proactive.trigger"])
    assert sorted((each.code, each.message.split()[0]) for each in problems(root)) == [
        ("capability-undeclared", "maisaka.context.append"),
        ("capability-undeclared", "statistics.local.models"),
        ("hook-policy", "send_service.after_send"),
        ("hook-unknown", "MaiBot"),
        ("pattern", "the"),
    ]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("a = 1\nb = 早".encode(), "line 2"),
        ('a = "早"'.encode("gbk"), "not UTF-8"),
        (b"[plugin]\nenabled = true", "no plugin.config_version"),
    ],
)
def test_a_config_that_would_park_the_plugin_is_reported(tmp_path, content, reason):
    top = "class Config(PluginConfigBase):\n    config_version: str = '1'"
    root = folder(tmp_path, "config_model = Config", {"config.toml": content}, top)
    (problem,) = [each for each in problems(root) if each.code == "config-file"]
    assert reason in problem.message


def test_maibots_own_modules_are_only_for_a_source_archive(tmp_path):
    root = folder(tmp_path, top="from src.common.logger import get_logger")
    assert problems(root) == []
    root = folder(tmp_path, top="from src.config.config import global_config, model_config")
    (problem,) = problems(root)
    assert (problem.code, "--target source" in problem.hint) == ("import-missing", True)
    assert "import-missing" not in {problem.code for problem in problems(root, "source")}


def test_the_hosts_logger_and_the_folders_own_name_can_be_imported(tmp_path, start_plugin):
    top = """
        from src.common.logger import get_logger
        from my_plugin.words import WORD
        get_logger("mine").bind(a=1).info("loaded %s", WORD, b=2)
    """
    root = folder(tmp_path, files={"words.py": "WORD = '词'"}, top=top).rename(
        tmp_path / "my_plugin"
    )
    plugin = start_plugin(root)
    plugin.wait_for(lambda: "loaded 词 a=1 b=2" in plugin.logs)


def test_a_bare_import_of_a_sibling_is_not_taken_for_a_package(tmp_path):
    (problem,) = problems(folder(tmp_path, files={"util.py": ""}, top="import util"))
    assert "from . import util" in problem.hint


def test_say_fails_if_the_plugin_is_parked(tmp_path):
    root = folder(tmp_path, files={"config.toml": "greeting = 早"})
    assert f"{root}/config.toml" in hmapdev("say", root, "/hello", status=1).stderr


def test_a_missing_lifecycle_method_is_an_error(tmp_path):
    root = folder(tmp_path, files={"plugin.py": "def create_plugin(): ..."})
    assert [problem.code for problem in problems(root)] == ["entry"] * 3


def test_config_toml_ships_only_on_request(tmp_path):
    files = {"config.toml": "key = 'k'", "config_back/old": "k", "i18n/en-US.json": "{}"}
    root = folder(tmp_path, files=files | {"assets/a.txt": "a"})

    def shipped():
        hmapdev("build", root, "--target", "source", "--target", "linux/amd64")
        archives = sorted((root / "dist").glob("test_demo_*"))
        return [zipfile.ZipFile(path).namelist() for path in archives]

    bundle, source = shipped()
    wanted = ["_manifest.json", "assets/a.txt", "i18n/en-US.json", "plugin.py"]
    assert sorted(name.partition("/")[2] for name in source if name[-1] != "/") == wanted
    assert not [name for name in bundle if "config_back" in name or name.endswith("config.toml")]
    assert any("maibot_plugin_sdk" in name and "LICENSE" in name for name in bundle)
    (root / ".hmapignore").write_text("!config.toml\n")
    assert all(any(n.endswith("/config.toml") for n in names) for names in shipped())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_bom_works_here_but_not_in_a_source_archive(tmp_path, encoding):
    text = json.dumps(MANIFEST, ensure_ascii=False, indent=1).replace("\n", "\r\n")
    root = folder(tmp_path / "我的 插件", files={"_manifest.json": text.encode(encoding)})
    hmapdev("build", root)
    assert "MaiBot cannot read" in hmapdev("build", root, "--target", "source", status=1).stderr


def test_the_sdk_is_taken_from_the_manifests_range(tmp_path):
    root = unlocked_folder(tmp_path, sdk={"min_version": "1.0.0", "max_version": "2.4.0"})
    given = {"source": "__import__('maibot_sdk').__version__, c.paths.data_dir.name", "given": {}}
    called = hmapdev("call", root, "test_demo_run", json.dumps(given))
    assert json.loads(json.loads(called.stdout)["content"])["value"] == ["2.4.0", "test_demo"]


def test_a_fresh_machine_builds_every_target_from_the_lock(tmp_path):
    root = unlocked_folder(tmp_path)
    hmapdev("build", root)
    hmapdev(
        "build", root, "--target=all", "--frozen", env={"HMAPDEV_CACHE_DIR": str(tmp_path / "c")}
    )
    names = zipfile.ZipFile(root / "dist/test_demo_darwin_arm64.hmap").namelist()
    assert any(name.endswith("-darwin.so") for name in names)


def test_the_template_is_clean_and_passes_its_own_tests(tmp_path, start_plugin):
    hmapdev("init", "my-mai", "--template", "maibot", cwd=tmp_path)
    assert problems(tmp_path / "my-mai") == []
    tests = {}
    exec((tmp_path / "my-mai/tests/test_plugin.py").read_text(), tests)
    for name in ("test_the_command", "test_the_tool"):
        tests[name](lambda **options: start_plugin(tmp_path / "my-mai", **options))


def test_what_the_sdk_itself_needs_is_imported_without_a_warning(tmp_path):
    root = folder(tmp_path, top="import pydantic, yaml")
    [inferred] = [each for each in problems(root) if each.code == "dependency-inferred"]
    assert "pyyaml" in str(inferred)
