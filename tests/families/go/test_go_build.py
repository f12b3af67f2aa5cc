import json
import shutil
import subprocess
import zipfile

import pytest

from hmapdev.base.platforms import host_platform
from hmapdev.bundle.binaries import binary_platforms
from tests.families.go.standins import MODULES, STAND_IN, rename_module, write_stand_in
from tests.sdk.helpers import snapshot
from tests.support import hmapdev, run_pytest, write_tree

HOST = host_platform()
MODULE = MODULES[0]
PLUGIN = """package main

import (
	"os"

	"%s/sdk"
)

type demo struct{}

func NewPluginFactory(string, map[string]interface{}) (sdk.Plugin, error) { return demo{}, nil }

func (demo) Name() string { return "demo" }
func (demo) Stop() error  { return nil }
func (demo) Start(s *sdk.PluginSDK) error {
	return s.RegisterTool("linked", sdk.ToolDef{}, func(map[string]any) (any, error) {
		return os.ExpandEnv("$DEMO_A$DEMO_B$DEMO_C$DEMO_D"), nil
	})
}
"""
GO_MOD = f"module demo\n\ngo 1.21\n\nrequire {MODULE} v0.0.0-20260101000000-0123456789ab\n"


def project(root, files=(), **manifest):
    keys = {"name": "demo", "version": "1", "sdk": "1.2.0"} | manifest
    base = {"plg.json": json.dumps(keys), "go.mod": GO_MOD, "plugin.go": PLUGIN % MODULE}
    return write_tree(root, base | dict(files))


def marker(letter):
    """A package that shows whether it was linked in."""
    return f'package p\nimport "os"\nfunc init() {{ os.Setenv("DEMO_{letter}", "{letter}") }}\n'


def build(*args, **options):
    return json.loads(hmapdev("build", "--json", *args, **options).stdout)


def problems(root, *args, **options):
    return build(root, *args, status=1, **options)["problems"]


def test_the_skeleton_passes_its_own_test(tmp_path):
    hmapdev("init", "time", "--go", cwd=tmp_path)
    root = tmp_path / "time"
    assert (root / "thirdpart").is_dir()
    run_pytest(root)
    # The go.mod serves Go's own tools too.
    subprocess.run(["go", "mod", "tidy"], cwd=root, check=True)


def test_an_upstream_project_builds_untouched(tmp_path):
    stale = (
        f"replace (\r\n\t{MODULE} => ~/sdk // old\r\n)\r\nreplace {MODULE} v1.0.0 => C:\\sdk\r\n"
    )
    files = {
        "go.mod": f"\ufeff{GO_MOD}{stale}",
        "plugin.go": (PLUGIN % MODULE).replace("NewPluginFactory", "NewPlugin")
        + "/*\nfunc NewPluginFactory() {}\n*/\n",
        **dict.fromkeys(["z_bridge_gen.go", "z_proc_gen.go", "z_entry.c"], "left over"),
        "plugin.json": '{"name": "demo", "entry": "plugin.bin"}',
        "vendor/modules.txt": "",
        "go.work": "go 1.21\n",
        "thirdpart/a.go": marker("A"),
        "more/code/b.go": marker("B"),
        **dict.fromkeys(["README.md", "rawfile/tests/x", "skill/s/SKILL.md", "skill/.x", "x"], ""),
    }
    for letter in "CD":
        module = {"go.mod": f"module example.com/{letter}/v2\n", "p.go": marker(letter)}
        write_tree(tmp_path / f"库 {letter}", module)
    root = project(
        tmp_path / "我的 插件",
        files,
        sdk=None,
        entry="plugin.so",
        targets="native,windows/amd64",
        source_dirs=["./more/code/"],
        replaces={"example.com/C/v2": "../库 C"},
    )
    before = snapshot(root)
    result = build(root, "-R", "example.com/D/v2=库 D", "--outdir", "out", cwd=tmp_path)
    assert {found["code"] for found in result["problems"]} == {"sdk-unpinned", "target-skipped"}
    path = result["bundles"][0]["path"]
    assert json.loads(hmapdev("call", path, "linked").stdout) == "ABCD"
    names = {name for name in zipfile.ZipFile(path).namelist() if not name.startswith(".hmap/")}
    assert names == {
        "plugin.json",
        "plugin.bin",
        "README.md",
        "rawfile/tests/x",
        "skill/s/SKILL.md",
    }
    hmapdev("clean", root)
    assert snapshot(root) == before


def test_a_bundle_holds_a_binary_for_each_target(tmp_path):
    root = project(tmp_path, targets="native,freebsd/arm64", bundle=True)
    (bundle,) = build(root)["bundles"]
    archive = zipfile.ZipFile(bundle["path"])
    assert json.loads(archive.read("plugin.json"))["platforms"] == sorted(["freebsd", HOST.os])
    for platform in (HOST, ("freebsd", "arm64")):
        assert binary_platforms(archive.read(".".join(["plugin.bin", *platform]))) == [platform]
    assert hmapdev("call", bundle["path"], "linked").stdout == '""\n'
    singles = build(root, "--no-bundle")["bundles"]
    assert [single["target"] for single in singles] == [str(HOST), "freebsd/arm64"]
    assert b"platforms" not in zipfile.ZipFile(singles[0]["path"]).read("plugin.json")


def test_the_bytes_depend_on_the_sources_alone(tmp_path):
    here, there = project(tmp_path / "here"), project(tmp_path / "far/away")
    subprocess.run(["git", "init", "-q", there], check=True)
    first = build(here)["bundles"][0]["sha256"]
    assert build(here)["bundles"][0]["sha256"] == first
    assert build(there, "--sdk-path", STAND_IN)["bundles"][0]["sha256"] == first
    write_tree(here, {"thirdpart/a.go": marker("A")})
    assert build(here)["bundles"][0]["sha256"] != first


@pytest.mark.parametrize("module", MODULES)
def test_a_project_keeps_its_module_path_whatever_the_sdk_s(tmp_path, module):
    sdk = write_stand_in("main", tmp_path / "sdk")
    tool = (sdk / "tools/hmapdev").rename(sdk / "tools/plugindev")
    rename_module(tool.rglob("*.tmpl"), MODULES[2], MODULES[1])
    files = {"plugin.go": PLUGIN % module, "go.mod": GO_MOD.replace(MODULE, module)}
    root = project(tmp_path / "demo", files, sdk="9.9.0", sdk_path="../sdk")
    assert build(root)["ok"]


@pytest.mark.parametrize("gomod", [None, f"{GO_MOD}replace {MODULE} => ~/sdk\n"])
def test_imports_decide_the_module_path_when_go_mod_does_not(tmp_path, gomod):
    root = project(tmp_path, {"plugin.go": PLUGIN % MODULES[2], "go.mod": gomod or ""})
    if not gomod:
        (root / "go.mod").unlink()
    assert build(root)["ok"]


@pytest.mark.parametrize(
    ("wrapper", "why"),
    [
        (None, "before protocol 2"),
        ("const procProtocolVersion = 1\nconst shmVersion = 1\n", "before protocol 2"),
        ("const procProtocolVersion = 2\nconst (\n\tshmVersion = 2\n)\n", "never released"),
        ("// const arenaVersionWant = 3\nconst (\n\tshmOffFieldCount = 4\n)\n", "never released"),
    ],
)
def test_an_sdk_of_another_wire_is_refused(tmp_path, wrapper, why):
    sdk = shutil.copytree(STAND_IN, tmp_path / "sdk")
    main = sdk / "tools/hmapdev/templates/proc_main.go.tmpl"
    main.write_text(wrapper) if wrapper else main.unlink()
    (problem,) = problems(project(tmp_path / "demo"), "--sdk-path", sdk)
    assert (problem["code"], why in problem["message"]) == ("sdk", True)
    assert "hmapdev sdk install v1.3.0" in problem["hint"]
    assert "hmapdev sdk install main" in problem["hint"]


def test_a_wrong_sdk_path_is_blamed_on_the_option(tmp_path):
    (problem,) = problems(project(tmp_path / "demo"), "--sdk-path", tmp_path / "nowhere")
    assert (problem["field"], bool(problem["file"])) == ("--sdk-path", False)


def test_a_project_that_needs_a_later_sdk_is_told_which(tmp_path):
    later = f'package main\nimport "{MODULE}/sdk"\nvar _ = sdk.PriorityL3\n'
    (problem,) = problems(project(tmp_path, {"later.go": later}, sdk=None))
    assert problem["hint"].endswith(
        'has no PriorityL3. v1.4.0 does: set "sdk": "1.4.0" in plg.json.'
    )
    assert build(project(tmp_path, sdk="1.4.0"))["problems"] == []
    later += "var _, _ = sdk.ToolDef{Serial: true}, new(sdk.PluginSDK).Security\n"
    (problem,) = problems(project(tmp_path, {"later.go": later}, sdk="1.4.0"))
    assert "v1.4.0 has no Security, Serial" in problem["hint"]
    assert "hmapdev sdk install main" in problem["hint"]


def test_vendored_modules_are_used_but_not_a_vendored_sdk(tmp_path):
    # The module in example.com/lib/v2 lies inside the other's folder, and needs a later Go.
    modules = {
        "example.com/lib": ("v1.2.3", "1.16", "A"),
        "example.com/lib/v2": ("v2.0.1", "1.21", "B"),
    }
    gomod, imports = f"{GO_MOD}replace {MODULE} => {json.dumps(str(STAND_IN))}\n", ""
    for module, (version, go, letter) in modules.items():
        files = {"go.mod": f"module {module}\ngo {go}\n", "p.go": marker(letter)}
        write_tree(tmp_path / "libs" / letter, files)
        gomod += f"require {module} {version}\nreplace {module} => ../libs/{letter}\n"
        imports += f'import _ "{module}"\n'
    write_tree(tmp_path, {"libs/B/new.go": "package p\nvar x = 1\nvar _ = min(x, 2)\n"})
    root = project(tmp_path / "demo", {"go.mod": gomod, "libs.go": f"package main\n{imports}"})
    subprocess.run(["go", "mod", "tidy"], cwd=root, check=True)
    subprocess.run(["go", "mod", "vendor"], cwd=root, check=True)
    shutil.rmtree(tmp_path / "libs")
    write_tree(root, {f"vendor/{MODULE}/sdk/plugin.go": "stale"})
    assert json.loads(hmapdev("call", root, "linked").stdout) == "AB"
    write_tree(root, {"go.mod": gomod.replace("v1.2.3", "v1.2.4")})
    (problem,) = problems(root)
    assert "example.com/lib v1.2.4" in problem["message"]
    assert "go mod vendor" in problem["hint"]


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"bad.go": "package main\n\nvar x int = nothing\n"}, "./bad.go:3:13: undefined: nothing"),
        ({"bad.go": 'package main\nimport _ "example.com/lib"\n'}, "go get example.com/lib"),
        ({"go.mod": f"{GO_MOD}nonsense here\n"}, "\ngo.mod:6: unknown directive"),
    ],
)
def test_go_has_its_own_say_and_nothing_is_written(tmp_path, files, said):
    (problem,) = problems(project(tmp_path, files))
    assert said in problem["hint"]
    assert not (tmp_path / "dist").exists()


def test_every_problem_is_reported_at_once(tmp_path):
    files = {"plugin.go": "package main\n", "skill/SKILL.md": ""}
    root = project(tmp_path, files, source_dirs=["gone"], replaces={"a.b/c": "gone"})
    assert {(problem["code"], problem["field"]) for problem in problems(root)} == {
        ("entry", ""),
        ("skill", ""),
        ("manifest-field", "source_dirs"),
        ("manifest-field", "replaces"),
    }
    assert "MODULE=PATH" in hmapdev("build", root, "--replace", "a.b/c@x", status=2).stderr


@pytest.mark.parametrize(
    ("variable", "fix"), [("PATH", "https://go.dev/dl/"), ("HOMEAGENT_SDK_DIR", "sdk install")]
)
def test_a_missing_go_or_sdk_names_its_fix(tmp_path, variable, fix):
    env = {variable: str(tmp_path / "empty")}
    assert fix in hmapdev("init", "new", "--go", cwd=tmp_path, env=env, status=1).stderr
    assert not (tmp_path / "new").exists()
    assert fix in problems(project(tmp_path), env=env)[0]["hint"]
