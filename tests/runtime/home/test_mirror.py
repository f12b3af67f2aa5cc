import mmap
import os
import random
import time

import pytest

from hmapdev.base import files
from hmapdev.runtime.home import trees
from hmapdev.runtime.home.mirror import Mirror
from tests.support import eventually, write_tree

TICK = 0.02


@pytest.fixture(autouse=True)
def settles_soon(monkeypatch):
    monkeypatch.setattr(files, "SETTLED_NS", int(TICK * 1e9))


def prepared(source):
    statuses = [path.lstat() for path in (source, *source.rglob("*"))]
    eventually(lambda: all(files.is_settled(each, time.time_ns()) for each in statuses))
    mirror = Mirror(source, source.with_name("copy"), durable=False)
    mirror.prepare()
    return mirror


def contents(folder):
    def content(path):
        return path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()

    return {name: (status.st_mode, content(folder / name)) for name, status in trees.walk(folder)}


def change(folder, chance):
    """Files are all of one size and time, so that only their identity tells them apart."""
    folders = [folder, *(p for p, _ in trees.walk(folder) if trees.is_folder(folder / p))]
    path, other = (folder / chance.choice(folders) / chance.choice("abc") for _ in range(2))
    kind = chance.choice(["file", "file", "folder", "folder", "link", "gone", "swap"])
    if kind == "swap":
        if not (path.is_relative_to(other) or other.is_relative_to(path)) and path.exists():
            trees.move(path, other)
        return
    if kind != "file" or path.is_symlink() or not path.is_file():
        trees.remove(path)
    if kind == "file":
        path.write_bytes(chance.randbytes(4))
        os.utime(path, (1, 1))
    elif kind == "folder":
        path.mkdir(chance.choice([0o700, 0o755]))
    elif kind == "link":
        path.symlink_to(chance.choice(["..", "a", "missing"]))


@pytest.mark.parametrize("seed", range(20))
def test_the_copy_is_true_whatever_changed_meanwhile(tmp_path, seed):
    chance = random.Random(seed)
    (source := tmp_path / "source").mkdir()
    for _ in range(60):
        change(source, chance)
    mirror = prepared(source)
    for _ in range(10):
        change(source, chance)
    mirror.finish()
    assert contents(mirror.target) == contents(source)


def test_what_is_at_rest_is_copied_once(tmp_path):
    mirror = prepared(write_tree(tmp_path / "source", {"a/still": "1", "a/busy": "1"}))
    os.link(mirror.target / "a/still", tmp_path / "first copy")
    (mirror.source / "a/busy").write_text("2")
    mirror.finish()
    assert (mirror.target / "a/still").samefile(tmp_path / "first copy")
    assert (mirror.target / "a/busy").read_text() == "2"


def test_a_write_through_a_memory_map_is_seen(tmp_path):
    source = write_tree(tmp_path / "source", {"mapped": "0"})
    with open(source / "mapped", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[:] = b"1"
        mirror = prepared(source)
        mapped[:] = b"2"
        mirror.finish()
    assert (mirror.target / "mapped").read_text() == "2"
