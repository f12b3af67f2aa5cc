"""One plugin's large work keeps no other plugin waiting."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.plugins import KERNEL_TOOL, bundle
from tests.runtime.services.calling import caller


@pytest.fixture
def home(start_plugin, tmp_path):
    return start_plugin(*(bundle(tmp_path, name, KERNEL_TOOL) for name in ("busy", "other")))


def test_a_neighbour_answers_while_50_000_temporary_files_are_deleted(home):
    temporary, other = home.runtime.home.private / "busy/tmp", caller(home, "other")
    for folder in range(100):
        (temporary / str(folder)).mkdir()
        (first := temporary / f"{folder}/0").touch()
        for number in range(1, 500):
            os.link(first, first.with_name(str(number)))

    def folders_left():
        return sum((temporary / str(folder)).exists() for folder in range(100))

    answered_meanwhile = False
    with ThreadPoolExecutor() as threads:
        restart = threads.submit(home.restart, "busy")
        while not restart.done():
            had_begun = folders_left() < 100
            other("plugin.listLoaded")
            answered_meanwhile |= had_begun and folders_left() > 0
        restart.result()
    assert answered_meanwhile
    assert os.listdir(temporary) == []


def test_a_neighbour_uses_memory_during_recalls_over_50_000_triples(home):
    busy, other = caller(home, "busy"), caller(home, "other")
    for batch in range(10):
        numbers = range(batch * 5000, (batch + 1) * 5000)
        triples = [{"subject": f"s{n}", "relation": "r", "object": f"o{n}"} for n in numbers]
        busy("memory.commit", triples=triples)
    query = [*(f"absent{n}" for n in range(50)), "s49999"]
    with ThreadPoolExecutor() as threads:
        recall = threads.submit(busy, "memory.recall", query=query)
        home.wait_for(home.runtime.database.turns["busy"].locked)
        other("memory.commit", triples=[{"subject": "a", "relation": "r", "object": "b"}])
        assert other("memory.introspect")["relation_count"] == 50_001
        assert not recall.done()
    assert [each["target_name"] for each in recall.result()["relations"]] == ["o49999"]
