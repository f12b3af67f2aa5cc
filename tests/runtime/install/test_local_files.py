import os
import sqlite3
from contextlib import closing

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.runtime.home import local_files
from hmapdev.runtime.install.arrivals import Arrival
from hmapdev.testing import Harness, StartError
from tests.plugins import Service, bundle, project
from tests.support import write_tree

ROWS = """
    import sqlite3
    database = sqlite3.connect("words.sqlite", isolation_level=None, check_same_thread=False)
    @plugin.tool
    def add(word: str): database.execute("INSERT INTO words VALUES (?)", [word])
    @plugin.tool
    def words(): return [word for (word,) in database.execute("SELECT * FROM words")]
"""
SAVER = """
    @plugin.tool
    def save(text: str):
        with open("draft", "w") as file: file.write(text)
        os.rename("draft", "saved")
"""


def wal_database(path, *words):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("CREATE TABLE words (word)")
        database.executemany("INSERT INTO words VALUES (?)", zip(words))
    return {"words.sqlite": path.read_bytes()}


def unpacked(root, files):
    local_files.record_shipped(write_tree(root, files))
    return root


def test_an_upgrade_keeps_local_files_and_loses_no_edit(tmp_path):
    def release(number, **files):
        texts = {f"{k}.txt": v for k, v in files.items()}
        return project(tmp_path / number, "p", "", texts | {"lib.py": f"V = {number}"})

    with Harness(release("1", same="1", moved="1", both="1", dropped="1")) as plugin:
        folder = plugin.runtime.home.plugins / "p"
        edits = {"same.txt": "mine", "both.txt": "mine", "lib.py": "mine", "deep/made.db": "mine"}
        write_tree(folder, edits | {"__pycache__/lib.pyc": ""})
        plugin.install(release("2", same="1", moved="2", both="2"))
        files = [
            p
            for p in folder.rglob("*")
            if p.is_file() and ".hmap" not in p.parts and p.stem != "plugin"
        ]
        assert {str(path.relative_to(folder)): path.read_text() for path in files} == edits | {
            "moved.txt": "2",
            "both.txt.new": "2",
            "lib.py": "V = 2",
            "lib.py.old": "mine",
        }

        (folder / "lib.py").write_text("mine again")
        plugin.install(release("3"))
        assert (folder / "lib.py.old").read_text() == "mine"
        assert (folder / "lib.py.2.old").read_text() == "mine again"
        assert "is now lib.py.old" in plugin.logs
        assert "is now lib.py.2.old" in plugin.logs


def test_a_database_stays_with_its_log(tmp_path):
    first = bundle(tmp_path / "1", "p", ROWS, wal_database(tmp_path / "1.db", "one"))
    second = bundle(tmp_path / "2", "p", ROWS, wal_database(tmp_path / "2.db", *["two"] * 999))
    with Service(home := tmp_path / "home", first) as service:
        service.call("p_add", word="mine")
        service.kill()
    assert (home / "plugins/p/words.sqlite-wal").stat().st_size
    with Harness(second, home=home) as plugin:
        assert plugin.call("p_words") == ["one", "mine"]
    assert (home / "plugins/p/words.sqlite.new").exists()


def test_a_database_that_was_only_read_is_replaced_whole(tmp_path):
    old = write_tree(unpacked(tmp_path / "old", {"a.db": "1"}), {"a.db-wal": "", "a.db-shm": "x"})
    new = unpacked(tmp_path / "new", {"a.db": "2"})
    assert local_files.carry_over(old, new) == []
    assert sorted(os.listdir(new)) == [".hmap", "a.db"]


def test_a_bundles_log_never_meets_the_users_database(tmp_path):
    old = write_tree(unpacked(tmp_path / "old", {"x": ""}), {"a.db": "mine"})
    new = unpacked(tmp_path / "new", {"a.db": "2", "a.db-wal": "2"})
    local_files.carry_over(old, new)
    assert sorted(os.listdir(new)) == [".hmap", "a.db", "a.db.new", "a.db.new-wal"]


def test_links_are_kept_as_links_and_never_written_through(tmp_path):
    outside = write_tree(tmp_path / "outside", {"secret": "s"})
    old, new = unpacked(tmp_path / "old", {"x": ""}), unpacked(tmp_path / "new", {"x": ""})
    (old / "conf").symlink_to(outside)
    os.mkfifo(old / "pipe")
    local_files.carry_over(old, new)
    assert (new / "conf").readlink() == outside
    with pytest.raises(HmapError, match="out of the plugin's folder"):
        local_files.add(new, {"conf/secret": old / "x"}, old)
    assert (outside / "secret").read_text() == "s"


def test_what_is_written_after_a_fallback_is_kept(tmp_path):
    with Harness(project(tmp_path, "p", SAVER), home=tmp_path / "home") as plugin:
        code = tmp_path / "home/plugins/p/plugin.py"
        good = code.read_text()
        code.write_text("1 / 0")
        with pytest.raises(StartError, match="previous version is running"):
            plugin.restart()
        assert code.with_name("plugin.py.old").read_text() == "1 / 0"
        plugin.call("p_save", text="kept")
        code.write_text(f"{good}\n# mended")
        plugin.restart()
        assert code.with_name("saved").read_text() == "kept"
        assert code.read_text().endswith("# mended")


def test_a_file_and_a_folder_can_take_each_others_place(tmp_path):
    mine = {"was_folder/deep/a": "mine", "was_file": "mine"}
    old = write_tree(unpacked(tmp_path / "old", {"x": ""}), mine)
    (old / "empty").mkdir()
    shipped = {"was_folder": "2", "was_file/b": "2", "empty": "2"}
    assert len(local_files.carry_over(old, new := unpacked(tmp_path / "new", shipped))) == 2
    for name, text in {"was_folder.old/deep/a": "mine", "was_file.old": "mine", **shipped}.items():
        assert (new / name).read_text() == text


def test_data_whose_name_only_ends_like_a_manifests_stays(tmp_path):
    old = unpacked(tmp_path / "old", {"data/user_manifest.json": "1"})
    write_tree(old, {"data/user_manifest.json": "mine"})
    new = unpacked(tmp_path / "new", {"data/user_manifest.json": "1"})
    assert local_files.carry_over(old, new) == []
    assert (new / "data/user_manifest.json").read_text() == "mine"


def test_a_projects_config_outlasts_a_bundle_and_a_rollback(tmp_path):
    config = write_tree(tmp_path, {"config.toml": "key = 1"}) / "config.toml"
    first, second = (bundle(tmp_path / v, "p", "", version=v) for v in "12")
    with Harness(home=tmp_path / "home") as plugin:
        installer, copy = plugin.runtime.installer, tmp_path / "home/plugins/p/config.toml"
        plugin.run(installer.install(Arrival(first, project_files={"config.toml": config})))
        plugin.run(installer.install(Arrival(second)))
        plugin.run(installer.roll_back("p"))
        assert copy.read_text() == "key = 1"
        plugin.run(installer.install(Arrival(first, project_files={})))
        assert not copy.exists()
