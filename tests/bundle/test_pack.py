import json
import os
import pty
import resource
import subprocess
import sys
import zipfile
import zlib

import pytest

from hmapdev.bundle.filelist import Record
from hmapdev.bundle.unpack import unpack
from tests.bundle.helpers import (
    ELF,
    contents,
    manifest,
    modes,
    plugin,
    raw_zip,
    stored,
    write_bundle,
    write_zip,
)
from tests.support import hmapdev, write_tree

FILES = plugin({"资料/小青.txt": b"text " * 99})
KEY = "-----BEGIN " + "PRIVATE KEY-----\n" + "A" * 64


def pack(source, *options, **settings):
    out = source.parent / "out.hmap"
    done = hmapdev("pack", source, "-o", out, *options, **settings)
    return out if done.returncode == 0 else done.stderr


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return pack(write_tree(tmp_path_factory.mktemp("clean") / "demo", FILES)).read_bytes()


def from_a_mac(path):
    litter = ["__MACOSX/demo/._plugin.json", ".DS_Store", "demo/.DS_Store", "demo/__MACOSX/x"]
    files = {f"demo/{name}": content for name, content in FILES.items()}
    members = (files | dict.fromkeys(litter, b"") | {"demo/": b""}).items()
    return raw_zip(path, *(stored(name.encode(), content) for name, content in members))


def from_windows(path):
    text = json.dumps(json.loads(manifest()), indent=4).replace("\n", "\r\n")
    files = FILES | {"plugin.json": text.encode("utf-8-sig"), "plugin.bin": b"#!/bin/sh\r\n"}
    named = {f"a/demo/{name}".replace("/", "\\"): content for name, content in files.items()}
    return write_zip(path, named, system=0, mode=0)


def with_deflate64(path):
    pytest.importorskip("zipfile_deflate64")
    # Deflate without matches is also Deflate64.
    packers = {n: zlib.compressobj(wbits=-15, strategy=zlib.Z_HUFFMAN_ONLY) for n in FILES}
    packed = {n: packer.compress(FILES[n]) + packer.flush() for n, packer in packers.items()}
    return raw_zip(path, *((n.encode(), 9, packed[n], FILES[n], 0) for n in FILES))


@pytest.mark.parametrize(
    "make",
    [
        from_a_mac,
        from_windows,
        with_deflate64,
        lambda path: write_zip(path, FILES, zipfile.ZIP_BZIP2),
        lambda path: write_zip(path, FILES, zipfile.ZIP_LZMA),
    ],
)
def test_a_hand_made_zip_gives_the_same_bundle_as_the_folder(tmp_path, clean, make):
    assert pack(make(tmp_path / "我的 插件.zip"), env={"LC_ALL": "C"}).read_bytes() == clean


def test_gbk_names_need_the_option(tmp_path, clean):
    source = raw_zip(tmp_path / "a.zip", *(stored(n.encode("gbk"), c) for n, c in FILES.items()))
    assert "--encoding gbk" in pack(source, status=1)
    assert "unknown encoding" in pack(source, "--encoding", "gkb", status=2)
    assert pack(source, "--encoding", "gbk").read_bytes() == clean


@pytest.mark.parametrize("folder", ["图片", "目录", "模板"])
def test_gbk_names_that_are_also_valid_utf8_need_the_option(tmp_path, folder):
    files = plugin({f"{folder}/a.png": b""})
    source = raw_zip(tmp_path / "a.zip", *(stored(n.encode("gbk"), c) for n, c in files.items()))
    assert "--encoding gbk" in pack(source, status=1)


def test_undeclared_utf8_in_any_language_is_taken(tmp_path):
    files = plugin(
        dict.fromkeys(["café", "re\u0301sume\u0301", "два/für", "αβγ", "żółć", "20°"], b"")
    )
    source = raw_zip(tmp_path / "a.zip", *(stored(n.encode(), c) for n, c in files.items()))
    assert files.keys() < contents(pack(source)).keys()
    odd = raw_zip(
        tmp_path / "b.zip", *(stored(n.encode(), c) for n, c in plugin({"ͼƬ": b""}).items())
    )
    assert "ͼƬ" in contents(pack(odd, "--encoding", "utf-8"))


def test_lost_execute_bits_come_back(tmp_path):
    files = plugin({"run.sh": b"#!/bin/sh", "tool": ELF["amd64"], "notes": b"text"})
    found = modes(pack(write_zip(tmp_path / "a.zip", files, system=0, mode=0)))
    assert {name for name in found if found[name] == 0o755} == {"plugin.bin", "run.sh", "tool"}


def test_what_stays_out(tmp_path):
    kept = {".gitignore": "*", "node_modules/a.js": "", "lib/tests/a.py": "", "shipped.key": ""}
    secrets = {".env": "", "lib/secrets.json": "", "server.pem": KEY}
    others = [".git/HEAD", "env/pyvenv.cfg", "tests/a.py", "__pycache__/a.pyc", "a.log", "b.hmap"]
    files = {**plugin(kept), **secrets, **dict.fromkeys(others, "")}
    write_tree(tmp_path, files | {".hmapignore": "*.log\n!shipped.key\n"})
    done = hmapdev("pack", ".", cwd=tmp_path)
    assert set(contents(tmp_path / "demo.hmap")) == {*plugin(kept), ".hmap/files.json"}
    assert all(f"{name}: left out as a secret" in done.stderr for name in secrets)


def test_links(tmp_path):
    folder = write_tree(tmp_path / "demo", FILES | {".env": "secret"})
    (folder / "alias").symlink_to("资料")
    (folder / "innocent").symlink_to(".env")
    packed = contents(pack(folder))
    assert packed["alias/小青.txt"] == FILES["资料/小青.txt"]
    assert "innocent" not in packed
    for target, problem in [(tmp_path / "out.hmap", "not in the plugin's"), (".", "holds itself")]:
        (folder / "link").symlink_to(target)
        assert problem in pack(folder, status=1)
        (folder / "link").unlink()


def test_an_unpacked_bundle_keeps_its_files_and_targets(tmp_path):
    files = {".hmap/lib/test.key": b"", "tests/a": b""}
    bundle = write_bundle(tmp_path / "a.hmap", files, Record(("darwin/arm64",), "digest"))
    report = json.loads(hmapdev("pack", bundle, "--json", cwd=tmp_path).stdout)
    assert (report["path"], report["targets"]) == ("demo_darwin_arm64.hmap", ["darwin/arm64"])
    again = contents(tmp_path / report["path"])
    assert set(again) == set(contents(bundle))
    assert "would replace" in hmapdev("pack", report["path"], cwd=tmp_path, status=2).stderr


def test_a_build_folder_packs_to_the_built_bundle_until_it_is_edited(tmp_path):
    hmapdev("init", "demo", cwd=tmp_path)
    hmapdev("build", tmp_path / "demo")
    [built] = tmp_path.glob("demo/dist/*.hmap")
    assert pack(tmp_path / "demo/build").read_bytes() == built.read_bytes()
    write_tree(tmp_path / "demo/build", {"plugin.py": "# edited"})
    assert contents(pack(tmp_path / "demo/build"))["plugin.bin"] != contents(built)["plugin.bin"]


def test_a_folder_from_a_multi_platform_bundle(tmp_path):
    folder = write_tree(tmp_path / "demo", plugin({"plugin.json": manifest(platforms=["linux"])}))
    assert unpack(pack(folder), tmp_path / "out").platforms == ()


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({"plg.json": "{}", "plugin.py": ""}, "hmapdev build"),
        ({"a/plugin.json": "{}", "b/plugin.json": "{}"}, "There is one in a, b"),
        (plugin({"plugin.json": '{"name": "小青"}'.encode("gbk")}), "Save the file as UTF-8"),
        (plugin({"plugin.bin": None}), "plugin.bin: the entry file is missing"),
    ],
)
def test_errors_say_what_to_do(tmp_path, files, advice):
    assert advice in pack(write_tree(tmp_path / "demo", files), status=1)
    assert os.listdir(tmp_path) == ["demo"]


def test_a_failed_write_leaves_the_old_bundle(tmp_path):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    folder = write_tree(tmp_path / "demo", plugin({"noise": os.urandom(2 << 20)}))
    (tmp_path / "out.hmap").write_text("old")
    assert "out.hmap: File too large" in pack(folder, status=1, preexec_fn=fill_the_disk)
    assert sorted(os.listdir(tmp_path)) == ["demo", "out.hmap"]
    assert (tmp_path / "out.hmap").read_text() == "old"


def test_inspect(tmp_path):
    ours = write_bundle(tmp_path / "a.hmap", FILES, Record(("darwin/arm64",)))
    report = json.loads(hmapdev("inspect", ours, "--json").stdout)
    assert (report["manifest"]["name"], report["targets"]) == ("demo", ["darwin/arm64"])
    assert {file["name"]: file["size"] for file in report["files"]}["资料/小青.txt"] == 495

    files = {"plugin.json": manifest(description="\x1b[2J\nSignature"), "plugin.bin": ELF["amd64"]}
    shown = hmapdev("inspect", write_zip(tmp_path / "b.hmap", files)).stdout
    assert "linux/amd64" in shown
    assert "another tool" in shown
    assert "\x1b" not in shown
    assert shown.count("\nSignature") == 1


@pytest.mark.parametrize(("delay", "shown"), [(0, True), (60, False)])
def test_progress_shows_on_a_terminal_once_work_is_long(delay, shown):
    code = f"""if True:
        import sys
        from hmapdev.cli import progress
        progress.DELAY_SECONDS = {delay}
        with progress.progress_bar("[Packing]") as report:
            report(1, 2)
        print("rich" in sys.modules, file=sys.stderr)
    """
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    subprocess.run([sys.executable, "-c", code], stderr=theirs, env=environment, check=True)
    screen = b""
    while not screen.endswith((b"True\r\n", b"False\r\n")):
        screen += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert (b"[Packing]" in screen, b"True" in screen) == (shown, shown)
