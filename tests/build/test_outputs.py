import json
import os
import shutil

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.build import pipeline, unpacked
from hmapdev.families.registry import open_project
from hmapdev.project.problems import Report
from tests.build.projects import build, build_one, make_project, tree
from tests.bundle.helpers import contents
from tests.support import eventually, hmapdev, write_tree


def clean(root, outdir):
    return pipeline.clean(open_project(root, Report()), outdir)


def test_build_folder_follows_the_project(tmp_path):
    build(make_project(tmp_path, {"a/b/old": "", "same": "", "tool": "", "swap": ""}))
    untouched = (tmp_path / "build/same").stat()
    for name in ("a/b/old", "swap", "build/plugin.json"):
        (tmp_path / name).unlink()
    write_tree(tmp_path, {"swap/inner": ""})
    (tmp_path / "tool").chmod(0o755)
    listed_at = (tmp_path / "build/.hmap/files.json").stat().st_ctime_ns
    edited = tmp_path / "build/plugin.py"
    eventually(lambda: edited.write_text("edited") and edited.stat().st_ctime_ns > listed_at)
    assert contents(build_one(tmp_path)) == tree(tmp_path / "build")
    assert not (tmp_path / "build/a").exists()
    assert all(os.access(tmp_path / "build" / name, os.X_OK) for name in ("tool", "plugin.bin"))
    assert (tmp_path / "build/same").stat().st_ctime_ns == untouched.st_ctime_ns


def test_an_interrupted_unpacking_is_finished_by_the_next_build(tmp_path, monkeypatch):
    create_file = unpacked.create_file

    def interrupt_at_b(path, *args, **options):
        create_file(path, *args, **options)
        if path.endswith("/b"):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(unpacked, "create_file", interrupt_at_b)
        with pytest.raises(KeyboardInterrupt):
            build(make_project(tmp_path, {"a": "", "b": "", "c": ""}))
    (tmp_path / "a").unlink()
    write_tree(tmp_path, {"dist/.demo_linux_arm64.hmap.0123abcd.tmp": ""})
    assert contents(build_one(tmp_path)) == tree(tmp_path / "build")
    assert len(tree(tmp_path / "dist")) == 2


def test_the_authors_file_in_the_build_folder_is_never_overwritten(tmp_path):
    make_project(tmp_path, {"README.md": "plugin", "build/README.md": "mine"})
    with pytest.raises(HmapError, match="is in the way"):
        build(tmp_path)
    assert tree(tmp_path / "build") == {"README.md": b"mine"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_other_checksums_survive_as_windows_saves_them(tmp_path, encoding):
    line = f"{'0' * 64}  笔记.txt"
    write_tree(tmp_path, {"dist/SHA256SUMS": f"{line}\r\n".encode(encoding)})
    build(make_project(tmp_path))
    first, second = (tmp_path / "dist/SHA256SUMS").read_bytes().decode().split("\n")[:-1]
    assert (first, second[-5:]) == (line, ".hmap")


@pytest.mark.parametrize("outdir", ["demo/dist", "demo", "."])
def test_clean_deletes_only_what_builds_wrote(tmp_path, outdir):
    root, outdir = make_project(tmp_path / "demo", {"build/script.sh": ""}), tmp_path / outdir
    write_tree(
        outdir, {"SHA256SUMS": "SHA256 (notes.txt) = 00\n", "demo_freebsd_amd64.hmap": "by hand"}
    )
    build(make_project(tmp_path / "other", name="demo_two"), outdir=outdir)
    before = tree(tmp_path)
    assert "notes.txt" in (outdir / "SHA256SUMS").read_text()
    build(root, "all", outdir=outdir)
    build(root, bundle=True, outdir=outdir)
    assert len(clean(root, outdir)) == 6
    assert tree(tmp_path) == before


def test_clean_leaves_no_empty_folders(tmp_path):
    build(make_project(tmp_path, outdir="out"))
    assert len(json.loads(hmapdev("clean", "--json", cwd=tmp_path).stdout)["removed"]) == 2
    assert sorted(os.listdir(tmp_path)) == ["plg.json", "plugin.py"]
    assert clean(tmp_path, None) == []


def test_clean_does_not_claim_a_folder_that_holds_other_files(tmp_path):
    build(make_project(tmp_path, {"build/plugin.bin_linux_amd64": ""}))
    assert hmapdev("clean", cwd=tmp_path).stdout.endswith("Removed the built files in build\n")
    assert os.listdir(tmp_path / "build") == ["plugin.bin_linux_amd64"]


def test_clean_stays_inside_the_build_folder_whatever_its_list_says(tmp_path):
    build(make_project(tmp_path, {"keep/a": ""}))
    (tmp_path / "build/link").symlink_to(tmp_path / "keep")
    path = tmp_path / "build/.hmap/files.json"
    listing = json.loads(path.read_text())
    listing["files"] |= dict.fromkeys(["../plugin.py", "link/a", str(tmp_path / "plg.json")], "")
    path.write_text(json.dumps(listing))
    clean(tmp_path, None)
    assert set(tree(tmp_path)) == {"plg.json", "plugin.py", "keep/a"}


def test_a_folder_can_become_a_file(tmp_path):
    root = make_project(tmp_path, {"x/y": "1"})
    build(root)
    shutil.rmtree(root / "x")
    (root / "x").write_text("2")
    build(root)
    assert (root / "build/x").read_text() == "2"


def test_the_outdir_version_control_and_keys_in_utf16_stay_out(tmp_path):
    key = f"-----BEGIN PRIVATE KEY-----\n{'A' * 64}".encode("utf-16")
    files = {"out/release.tar": "", ".git/config": "", "k.txt": key, "secrets.json.bak": ""}
    root = make_project(tmp_path, files, outdir="./out")
    for target in (".git", ".git/config"):
        (root / "link").symlink_to(target)
        with pytest.raises(HmapError, match="leads into the files of version control"):
            build(root)
        (root / "link").unlink()
    (bundle,) = build(root).values()
    own = [name for name in contents(bundle) if not name.startswith(".hmap/")]
    assert sorted(own) == ["plugin.bin", "plugin.json", "plugin.py"]


def test_hmapignore_can_bring_back_what_is_in_the_outdir(tmp_path):
    root = make_project(tmp_path, {"dist/page.html": "", ".hmapignore": "!/dist/"})
    assert "dist/page.html" in contents(build_one(root))
