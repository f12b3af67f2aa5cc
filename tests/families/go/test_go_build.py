import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from hmapdev.base.platforms import host_platform
from hmapdev.bundle.binaries import binary_platforms
from tests.families.go.standins import MODULES, STAND_IN
from tests.sdk.helpers import snapshot
from tests.support import hmapdev, write_tree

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
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=root, check=True)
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


def test_the_module_path_and_the_wrapper_come_from_the_sdk(tmp_path):
    renamed = "github.com/JianFeeeee/homeagentsdk"
    files = {name: data for name, data in snapshot(STAND_IN).items() if data}
    write_tree(
        tmp_path / "sdk",
        {
            name.replace("hmapdev", "plugindev"): data.replace(MODULE.encode(), renamed.encode())
            for name, data in files.items()
        },
    )
    root = project(tmp_path / "demo", sdk="9.9.0", sdk_path="../sdk")
    (problem,) = problems(root)
    assert (problem["file"], renamed in problem["message"]) == ("go.mod", True)
    (root / "go.mod").unlink()
    write_tree(root, {"plugin.go": PLUGIN % renamed})
    assert build(root)["ok"]


@pytest.mark.parametrize("wrapper", ["const procProtocolVersion = 1\n", None])
def test_an_sdk_from_before_protocol_2_is_refused(tmp_path, wrapper):
    sdk = shutil.copytree(STAND_IN, tmp_path / "sdk")
    main = sdk / "tools/hmapdev/templates/proc_main.go.tmpl"
    main.write_text(wrapper) if wrapper else main.unlink()
    (problem,) = problems(project(tmp_path / "demo"), "--sdk-path", sdk)
    assert problem["code"] == "sdk"
    assert "hmapdev sdk install latest" in problem["hint"]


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
