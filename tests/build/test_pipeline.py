import hashlib
import json
import os
import random
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from hmapdev.base.errors import HmapError, UsageError
from hmapdev.base.locations import shipped
from hmapdev.base.platforms import host_platform
from hmapdev.build import pipeline
from hmapdev.build.python import PythonBuilder
from hmapdev.bundle import rules
from hmapdev.families.local import build_for_host, snapshot
from tests.build.projects import build, build_one, make_project, problems, tree
from tests.bundle.helpers import contents
from tests.families.xiaoqing import helpers as xiaoqing
from tests.support import hmapdev, write_tree

HOST = str(host_platform())
ALL = ["linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"]


def test_build_describes_its_bundles_and_leaves_the_source_alone(tmp_path):
    before = tree(make_project(tmp_path))
    result = json.loads(hmapdev("build", "--target", "all", "--json", cwd=tmp_path).stdout)
    assert [bundle["target"] for bundle in result["bundles"]] == ALL
    sums = []
    for bundle in result["bundles"]:
        path = tmp_path / f"dist/demo_{bundle['target'].replace('/', '_')}.hmap"
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        assert bundle == bundle | {"path": str(path), "size": path.stat().st_size, "sha256": digest}
        sums.append(f"{digest}  {path.name}")
    assert sorted((tmp_path / "dist/SHA256SUMS").read_text().splitlines()) == sorted(sums)
    shutil.rmtree(tmp_path / "dist")
    shutil.rmtree(tmp_path / "build")
    assert tree(tmp_path) == before


def test_the_layout_of_a_bundle(tmp_path):
    left_over = {"plugin.json": '{"entry": "plugin.bin"}', "plugin.bin": "old"}
    files = contents(build_one(make_project(tmp_path, {"assets/a.txt": "a"} | left_over)))
    outside_sdk = {name for name in files if not re.match(r"\.hmap/sdk/\w+/", name)}
    assert outside_sdk == {
        *("plugin.json", "plugin.bin", "plugin.py", "assets/a.txt"),
        *(".hmap/files.json", ".hmap/sdk/launch.py", ".hmap/launch.json"),
        *(".hmap/bin/python", ".hmap/bin/python3"),
    }
    assert not any("__pycache__" in name for name in files)
    assert files["plugin.bin"].endswith(b'/.hmap/sdk/launch.py" homeagent.main\n')
    record = json.loads(files[".hmap/files.json"])
    assert (record["targets"], len(record["sdk_digest"])) == ([], 64)


def test_the_launcher_changes_with_any_file(tmp_path):
    first = contents(build_one(make_project(tmp_path, {"a.txt": "1"})))["plugin.bin"]
    assert contents(build_one(make_project(tmp_path, {"a.txt": "2"})))["plugin.bin"] != first


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_bytes_depend_on_the_content_alone(tmp_path, encoding):
    plain = make_project(tmp_path / "a", name_zh="小青")
    other = make_project(tmp_path / "另 一个", name_zh="小青")
    text = (other / "plg.json").read_text().replace(", ", ",\r\n")
    (other / "plg.json").write_bytes(text.encode(encoding))
    (other / "plugin.py").chmod(0o600)
    os.utime(other / "plugin.py", (1, 1))
    assert build_one(plain).read_bytes() == build_one(other, outdir=other / "out").read_bytes()


@pytest.mark.parametrize(
    ("keys", "asked", "options", "targets"),
    [
        ({}, [], {}, [HOST]),
        ({"targets": "linux/arm64, windows/amd64"}, [], {}, ["linux/arm64"]),
        ({"targets": "linux/arm64"}, ["darwin/arm64", "darwin/arm64"], {}, ["darwin/arm64"]),
        ({"targets": ["all"], "bundle": True}, [], {"bundle": False}, ALL),
        ({"bundle": True}, [], {}, ["bundle"]),
    ],
)
def test_targets(tmp_path, keys, asked, options, targets):
    assert list(build(make_project(tmp_path, **keys), *asked, **options)) == targets


def test_targets_that_cannot_be_built(tmp_path):
    with pytest.raises(HmapError, match="WSL2"):
        build(tmp_path, "windows/amd64")
    with pytest.raises(UsageError, match="linux/arm64"):
        build(make_project(tmp_path), "source")
    assert "WSL2" in problems(make_project(tmp_path, targets="windows/amd64"))["target-skipped"]


def test_the_source_target_is_a_plain_zip(tmp_path, monkeypatch):
    monkeypatch.setattr(PythonBuilder, "targets", ["source"])
    make_project(tmp_path, {".env": "", "a/b.txt": "b"})
    archive = build_one(tmp_path, "source")
    assert archive.name == "demo_source.zip"
    assert set(contents(archive)) == {"demo/plugin.py", "demo/a/b.txt"}


def test_sdk_path_replaces_the_pin(tmp_path):
    sdk = write_tree(tmp_path / "sdk", {"meta/meta.go": 'var Version = "1.3.0"'})
    shutil.copytree(shipped("sdk_store"), sdk / "sdk/python")
    files = contents(build_one(make_project(tmp_path / "p", sdk="9.9.0", sdk_path="../sdk")))
    assert json.loads(files["plugin.json"])["sdk"] == "1.3.0"


@pytest.mark.parametrize("command", ["check", "build"])
def test_every_problem_is_reported_at_once(tmp_path, command):
    files = {"plugin.py": "import nowhere", "bad.py": "(", "a..b": "", ".env": ""}
    make_project(tmp_path, files, sdk="1.2", tags="x", autor="me", targets="plan9/mips")
    result = json.loads(hmapdev(command, tmp_path, "--json", status=1).stdout)
    assert not result["ok"]
    assert {(problem["code"], problem["file"]) for problem in result["problems"]} == {
        *(
            (code, "plg.json")
            for code in ("sdk", "manifest-field", "manifest-key", "target-unknown")
        ),
        *(("import-missing", "plugin.py"), ("syntax", "bad.py")),
        *(("name-dot-dot", "a..b"), ("secret-skipped", ".env")),
    }
    assert not (tmp_path / "dist").exists()


def test_a_manifest_in_gbk_gets_a_plain_error(tmp_path):
    write_tree(tmp_path, {"plg.json": '{\n"name_zh": "小青"}'.encode("gbk")})
    assert hmapdev("build", tmp_path, status=1).stderr == (
        "error: plg.json:2: the text is not UTF-8 [project]\n  Save the file as UTF-8.\n"
    )


@pytest.mark.parametrize("action", [pipeline.build, pipeline.check])
def test_an_oversized_build_keeps_the_previous_bundles(tmp_path, monkeypatch, action):
    monkeypatch.setattr(rules, "RELEASED_KERNELS_LIMIT", 1 << 20)
    build(make_project(tmp_path, {"zeros": bytes(2 << 20)}))
    before = tree(tmp_path / "dist"), tree(tmp_path / "build")
    write_tree(tmp_path, {"noise": random.Random(0).randbytes(1 << 20)})
    assert "noise" in problems(tmp_path, action=action)["bundle-too-large"]
    assert (tree(tmp_path / "dist"), tree(tmp_path / "build")) == before


def test_a_large_bundle_is_built_on_request_and_then_taken_everywhere(tmp_path):
    root = make_project(tmp_path / "demo", {"model": random.Random(0).randbytes(1 << 20) * 101})
    assert "--large" in problems(root)["bundle-too-large"]
    assert problems(root, action=pipeline.check, large=True) == {}
    bundle = build_one(make_project(root, large=True))
    assert "bundle-too-large" in problems(root, large=False)
    hmapdev("keygen", tmp_path / "key")
    hmapdev("sign", bundle, "--key", tmp_path / "key")
    hmapdev("publish", bundle, "--to", tmp_path / "index")
    assert "released kernels refuse" in hmapdev("check", bundle).stderr
    assert "hi" in hmapdev("call", bundle, "demo_ask").stdout
    assert "--large" in hmapdev("pack", root / "build", cwd=tmp_path, status=1).stderr
    hmapdev("pack", root / "build", "--large", cwd=tmp_path)


def test_builds_at_once_agree(tmp_path):
    make_project(tmp_path)
    with ThreadPoolExecutor() as pool:
        paths = list(pool.map(lambda target: build_one(tmp_path, target), ALL))
    assert len((tmp_path / "dist/SHA256SUMS").read_text().splitlines()) == 4
    assert tree(tmp_path / "build") == contents(paths[0])


def test_a_local_build_stays_out_of_the_project_and_sees_each_edit(tmp_path):
    root = make_project(tmp_path / "p", {".env": ""})
    local = build_for_host(root, tmp_path / "out")
    assert (local.name, [warning.file for warning in local.warnings]) == ("demo", [".env"])
    assert set(tree(root)) == {"plg.json", "plugin.py", ".env"}
    write_tree(root, {"plugin.py": "import first, second"})
    with pytest.raises(HmapError, match=r"(?s)first.*second"):
        build_for_host(root, tmp_path / "out")


def test_a_snapshot_changes_only_with_what_matters(tmp_path):
    make_project(tmp_path, {".gitignore": "*.log\n*.toml", "lib/a.py": ""})

    def changes(name):
        before = snapshot(tmp_path, [tmp_path / "config.toml"])
        write_tree(tmp_path, {name: "edited"})
        return snapshot(tmp_path, [tmp_path / "config.toml"]) != before

    assert not any(map(changes, ["a.log", "node_modules/x/y.js", "dist/a.hmap"]))
    assert all(map(changes, ["lib/a.py", "new/b.py", "plg.json", "config.toml", ".gitignore"]))
    assert snapshot(tmp_path).folders == [tmp_path, tmp_path / "lib", tmp_path / "new"]


def test_the_kernels_keys_reach_the_bundle_and_a_stopped_plugin_wants_a_skill(tmp_path):
    keys = {"auto_start": False, "handshake_timeout_sec": 45, "capabilities": ["kernel_control"]}
    assert list(problems(make_project(tmp_path, **keys))) == ["skill-missing"]
    assert problems(write_tree(tmp_path, {"skill/demo/SKILL.md": "# Demo"})) == {}
    assert keys.items() <= json.loads((tmp_path / "build/plugin.json").read_bytes()).items()


def test_an_adapter_comes_with_its_builder_whatever_the_sdk(tmp_path):
    sdk = tmp_path / "sdk"
    shutil.copytree(shipped("sdk_store"), sdk / "sdk/python")
    write_tree(sdk / "sdk/python", {"homeagent/mark": "", "homeagent_xiaoqing/mark": ""})
    files = contents(build_one(xiaoqing.folder(tmp_path), sdk_path=sdk))
    assert [name for name in files if name.endswith("/mark")] == [".hmap/sdk/homeagent/mark"]
    assert json.loads(files[".hmap/xiaoqing.json"])["format"] >= 1
