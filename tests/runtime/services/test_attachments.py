import base64
import random
import sqlite3
from contextlib import closing

import pytest

from hmapdev.runtime.services import texts
from hmapdev.testing import CallError, Harness
from tests.released.stored import SECOND, unpacked
from tests.runtime.services.calling import caller


def attachment(data):
    return {"data": base64.b64encode(data).decode()}


def test_removed_documents_give_their_space_back(kernel_bundle, tmp_path):
    chance = random.Random(1)
    with Harness(kernel_bundle, home=tmp_path) as plugin:
        kernel = caller(plugin)
        for name in map(str, range(20)):
            attachments = [attachment(chance.randbytes(200_000))]
            kernel("doc.insertWithMedia", doc={"id": name}, attachments=attachments)
        for name in map(str, range(20)):
            kernel("doc.remove", id=name)
        assert kernel("doc.stats") == {"doc_count": 0, "media_count": 0}
    assert sum(path.stat().st_size for path in tmp_path.glob("runtime.db*")) < 500_000


def test_an_attachment_stays_while_any_record_uses_it(kernel_bundle, start_plugin):
    kernel = caller(start_plugin(kernel_bundle))

    def insert(name, *contents):
        attachments = list(map(attachment, contents))
        return kernel("doc.insertWithMedia", doc={"id": name}, attachments=attachments)["doc"]

    def count():
        return kernel("doc.stats")["media_count"]

    digest = insert("a", b"shared", b"said", b"own")["media_digests"][0]
    kernel("textmemory.append", event={"attachments": [attachment(b"said")]})
    kernel("knowledge.addWithMedia", name="k", media=[{"digest": digest}])
    insert("a", b"new")
    assert count() == 3
    kernel("doc.remove", id="a")
    kernel("knowledge.add", name="k")
    assert count() == 1
    with pytest.raises(CallError, match="not base64"):
        kernel("doc.insertWithMedia", doc={}, attachments=[attachment(b"x"), {"data": "?"}])
    assert count() == 1


def test_a_home_from_the_first_release_loses_only_what_nothing_uses(kernel_bundle, tmp_path):
    home = unpacked("home", tmp_path)
    with closing(sqlite3.connect(home / "runtime.db")) as database, database:
        used = database.execute("SELECT digest FROM media").fetchall()
        database.execute("INSERT INTO media VALUES ('orphan', x'00'), ('said', x'01')")
        event = '{"attachments": [{"digest": "said"}]}'
        database.execute("INSERT INTO text_memory VALUES (NULL, NULL, ?)", [event])
    with Harness(kernel_bundle, home=home) as plugin:
        assert used
        assert caller(plugin)("doc.stats")["media_count"] == len(used) + 1


def test_text_memory_forgets_its_oldest_events_with_their_attachments(
    kernel_bundle, tmp_path, monkeypatch
):
    monkeypatch.setattr(texts, "MAX_REMEMBERED", 3)
    home = unpacked("home", tmp_path, SECOND)
    with closing(sqlite3.connect(home / "runtime.db")) as database, database:
        event = '{"content": "old", "attachments": [{"digest": "said"}]}'
        database.execute("INSERT INTO text_memory VALUES (NULL, NULL, ?)", [event])
        database.execute("INSERT INTO media VALUES ('said', x'01')")
        database.execute("INSERT INTO media_uses VALUES ('text', 'said')")
    with Harness(kernel_bundle, home=home) as plugin:
        kernel, counts = caller(plugin), []
        for number in range(5):
            event = {"content": f"note {number}", "attachments": [attachment(b"%d" % number)]}
            kernel("textmemory.append", event=event)
            counts.append(kernel("doc.stats")["media_count"])
        found = plugin.run(plugin.runtime.agent.texts.recall("note", 9))
    assert counts == [2, 3, 3, 3, 3]
    assert sorted(event["content"] for event, _ in found) == ["note 2", "note 3", "note 4"]
