import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from homeagent_xiaoqing.core import durable_fanout as fanout
from homeagent_xiaoqing.core.atomic_store import AtomicJsonStore, keyed_path_lock
from homeagent_xiaoqing.core.bounded_file_cache import BoundedFileCache, FileCacheLimits


def test_threads_that_hold_a_paths_lock_lose_no_update(tmp_path):
    store = AtomicJsonStore(tmp_path / "a.json")
    assert store.read(None) is None

    def add(_):
        with keyed_path_lock(tmp_path / "x/../a.json"):
            store.write(store.read(0) + 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(12)))
    assert (store.read(0), store.backup_path.read_text()) == (12, "11")
    store.write_with_backup(0)
    assert store.backup_path.read_text() == "0"


@pytest.fixture
def cache(tmp_path):
    return BoundedFileCache(tmp_path / "cache", FileCacheLimits(2, 10, 100))


def aged(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)
    return path


def names(cache):
    return sorted(os.listdir(cache.directory))


def test_the_least_recently_used_file_goes_first(cache):
    first = aged(cache.put("a", b"1"), 20)
    aged(cache.put("b", b"2"), 10)
    assert cache.get_any(["x", "a", "b"]) == first
    cache.put("c", b"3")
    assert names(cache) == ["a", "c"]
    cache.put("d", bytes(10))
    assert names(cache) == ["d"]
    aged(cache.directory / "d", 101)
    assert (cache.get_any(["d"]), names(cache)) == (None, [])


def test_what_is_not_written_or_not_the_caches(cache):
    assert (cache.put("a", bytes(11)), cache.put_if_absent("a", bytes(11))) == (None, (None, False))
    path = cache.directory / "a"
    assert [cache.put_if_absent("a", data) for data in (b"1", b"2")] == [
        (path, True),
        (path, False),
    ]
    assert path.read_bytes() == b"1"
    (cache.directory / ".note").write_bytes(bytes(99))
    (cache.directory / "folder").mkdir()
    (cache.directory / "link").symlink_to(".note")
    assert cache.get_any(["link", "folder"]) is None
    assert names(cache) == [".note", "a", "folder", "link"]
    for name in ("../a", ".a", "", "a\n", "a" * 129):
        with pytest.raises(ValueError, match="name"):
            cache.put(name, b"")
    with pytest.raises(ValueError, match="ttl_seconds"):
        FileCacheLimits(1, 1, 0)


def test_a_notice_resumes_where_it_stopped(tmp_path):
    path = tmp_path / "notice.json"
    groups = SimpleNamespace(default_groups=lambda: [7, "5", 7, 0, -1, True, "x", 1.5])
    first, second = targets = fanout.default_group_targets(groups)
    assert fanout.load_pending(path) is None
    pending = fanout.create_pending(path, event_id="e", payload=[{}], targets=targets, commit={})
    fanout.mark_delivered(path, pending, first)
    assert json.loads(path.read_bytes()) == {
        "version": 1,
        "pending": {
            "event_id": "e",
            "payload": [{}],
            "targets": [{"kind": "group", "id": 7}, {"kind": "group", "id": 5}],
            "delivered": ["group:7"],
            "commit": {},
        },
    }
    resumed = fanout.load_pending(path)
    assert (resumed.pending_targets(), resumed.complete) == ((second,), False)
    with pytest.raises(fanout.DurableFanoutStateError):
        fanout.mark_delivered(path, resumed, fanout.FanoutTarget("private", 5))
    fanout.clear_pending(path)
    assert fanout.load_pending(path) is None
    path.write_text("{")
    with pytest.raises(json.JSONDecodeError):
        fanout.load_pending(path)


@pytest.mark.parametrize(
    "damage",
    [
        {"event_id": ""},
        {"payload": [1]},
        {"targets": []},
        {"delivered": ["group:2"]},
        {"commit": None},
        {"targets": [{"kind": "group", "id": "1"}]},
    ],
)
def test_a_damaged_notice_is_refused(tmp_path, damage):
    record = {"event_id": "e", "payload": [], "delivered": [], "commit": {}}
    record["targets"] = [{"kind": "group", "id": 1}]
    store = AtomicJsonStore(tmp_path / "notice.json")
    store.write({"version": 1, "pending": record})
    assert fanout.load_pending(store.path)
    store.write({"version": 1, "pending": record | damage})
    with pytest.raises(fanout.DurableFanoutStateError):
        fanout.load_pending(store.path)
