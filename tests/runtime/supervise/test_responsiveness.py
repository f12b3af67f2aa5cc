"""One plugin's large work keeps no other plugin waiting."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from hmapdev.runtime.home import trees
from tests.plugins import KERNEL_TOOL, bundle
from tests.runtime.services.calling import caller
from tests.support import PATIENCE, write_tree


@pytest.fixture
def home(start_plugin, tmp_path):
    return start_plugin(*(bundle(tmp_path, name, KERNEL_TOOL) for name in ("busy", "other")))


@contextmanager
def held_in(owner, name, work):
    """Begin `work`, and keep it in its first call of `owner.name` until the block ends."""
    function, begun, released = getattr(owner, name), threading.Event(), threading.Event()

    def held(*arguments):
        result = function(*arguments)
        if not begun.is_set():
            begun.set()
            assert released.wait(PATIENCE), "the block could not end meanwhile"
        return result

    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor() as threads:
        patch.setattr(owner, name, held)
        working = threads.submit(work)
        try:
            assert begun.wait(PATIENCE)
            yield working
            assert not working.done()
        finally:
            released.set()
        working.result()


def test_a_neighbour_answers_while_temporary_files_are_deleted(home):
    temporary = write_tree(home.runtime.home.private / "busy/tmp", {"a/b": ""})
    with held_in(trees, "remove", lambda: home.restart("busy")):
        assert not temporary.exists()
        caller(home, "other")("plugin.listLoaded")
    assert os.listdir(temporary) == []


def test_a_neighbour_uses_memory_during_a_recall(home):
    busy, other = caller(home, "busy"), caller(home, "other")
    busy("memory.commit", triples=[{"subject": "s", "relation": "r", "object": "o"}])
    with held_in(
        home.runtime.database, "column", lambda: busy("memory.recall", query=["s"])
    ) as recall:
        other("memory.commit", triples=[{"subject": "a", "relation": "r", "object": "b"}])
        assert other("memory.introspect")["relation_count"] == 2
    assert [each["target_name"] for each in recall.result()["relations"]] == ["o"]
