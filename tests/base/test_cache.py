import os
import time

import pytest

from hmapdev.base import cache
from hmapdev.base.files import locked
from tests.support import write_tree

MIB, DAY = 1 << 20, 86_400


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("HMAPDEV_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_SIZE", 16 * MIB)
    cache.prune()
    return tmp_path


def add(root, name, megabytes, days_idle):
    write_tree(root, {name: bytes(megabytes * MIB)})
    item = root.joinpath(*name.split("/")[:2])
    os.utime(item, (time.time() - days_idle * DAY,) * 2)
    return item


def test_the_least_recently_used_go_first_and_whole(root):
    items = [
        add(root, "compressed/a", 7, 1),
        add(root, "vendor/b/deep/file", 7, 9),
        add(root, "vendor/c/deep/file", 7, 2),
        add(root, "bytecode/d", 0, 3),
    ]
    cache.mark_used(items[1])
    cache.prune(grown_by=7 * MIB)
    assert [item.exists() for item in items] == [True, True, False, False]
    assert os.listdir(root / "vendor") == ["b"]


def test_it_waits_for_enough_growth(root):
    stale = add(root, "bytecode/a", 0, 40)
    cache.prune()
    cache.prune(grown_by=MIB)
    assert stale.exists()
    cache.prune(grown_by=MIB)
    assert not stale.exists()


def test_it_runs_daily(root):
    stale, recent = add(root, "bytecode/a", 0, 40), add(root, "bytecode/b", 0, 20)
    add(root, ".pruned", 0, 2)
    cache.prune()
    assert (stale.exists(), recent.exists()) == (False, True)


def test_what_is_in_use_or_not_ours_stays(root):
    items = [add(root, "vendor/a/file", 20, 0), add(root, "photos/a", 1, 400)]
    cache.prune(grown_by=20 * MIB)
    assert all(item.exists() for item in items)


def test_it_leaves_the_work_to_another_pruner(root):
    stale = add(root, "bytecode/a", 0, 40)
    with locked(root):
        cache.prune(grown_by=20 * MIB)
    assert stale.exists()


def test_a_missing_cache_is_not_created(root, monkeypatch):
    monkeypatch.setenv("HMAPDEV_CACHE_DIR", str(root / "absent"))
    cache.prune(grown_by=20 * MIB)
    assert not (root / "absent").exists()
