"""Bundles that speak another version of the `x.` methods."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.bundle.unpack import unpack
from hmapdev.testing import Harness
from homeagent.wire import EXTENSION_VERSION
from tests.bundle.helpers import alter, contents, write_bundle
from tests.plugins import Service, bundle
from tests.released.stored import FIRST, SECOND, published, runs_greeter, unpacked
from tests.support import hmapdev

DIARY = published("diary", "1.1.0")
VERSION_FILE = ".hmap/sdk/homeagent/wire/__init__.py"
OLD = [
    pytest.param(FIRST / "counter.hmap", "counter", "/count", id="0.1.0"),
    pytest.param(DIARY, "diary", "早安", id="0.2.0"),
]
# Opens a home, and is killed just before its Nth rename outside the scratch folder.
DYING = """
import os, sys
from pathlib import Path
from hmapdev.testing import Harness

left = int(sys.argv[1])

def count(event, arguments):
    global left
    if event == "os.rename" and ".work" not in str(arguments[1]) and not (left := left - 1):
        os.kill(os.getpid(), 9)

sys.addaudithook(count)
Harness(home=Path(sys.argv[2])).close()
"""


def changed(source, target, changes):
    """A whole and unsigned bundle, as a builder that wrote these files would have made it."""
    files = contents(source) | changes
    for name in (".hmap/files.json", ".hmap/signature.json"):
        files.pop(name, None)
    return write_bundle(target, files)


def reload(harness):
    assert harness.run(harness.runtime.supervisor.reload()).failed == {}


def test_an_old_bundle_shares_the_sdk_of_a_new_one_and_the_old_sdk_is_not_kept(tmp_path):
    with Service(home := tmp_path / "home", DIARY, bundle(tmp_path, "new", "")) as service:
        assert service.call("diary_state")["version"] == "1.1.0"
    (sdk,) = {os.readlink(link) for link in home.glob("plugins/*/.hmap/sdk")}
    assert os.listdir(home / "packages") == [Path(sdk).parent.name]


def test_an_old_sdk_that_was_altered_is_refused_though_it_would_be_replaced(tmp_path):
    alter(altered := Path(shutil.copy(DIARY, tmp_path)), {".hmap/sdk/launch.py": b""})
    with pytest.raises(HmapError, match="altered after it was built"):
        Harness(altered)


def test_a_migrated_plugin_keeps_its_signer_and_its_previous_version(tmp_path):
    home = unpacked("home", tmp_path, SECOND)
    record = json.loads((home / "versions/diary/record.json").read_bytes())
    with Service(home) as service:
        hmapdev("install", DIARY, "--home", home)
        described = service.api.get("/plugins/diary").json()
        assert (described["signer"], described["previous_version"]) == (record["signer"], "1.0.0")
        refused = hmapdev("install", bundle(tmp_path, "diary", ""), "--home", home, status=1)
        assert "--accept-signer" in refused.stderr


@pytest.mark.parametrize(("old", "name", "text"), OLD)
@pytest.mark.parametrize("is_linked", [False, True])
def test_a_folder_that_is_unpacked_by_hand_answers(tmp_path, old, name, text, is_linked):
    with Harness(home=tmp_path / "home") as bot:
        folder = bot.runtime.home.plugins / name
        unpack(old, tmp_path / name if is_linked else folder)
        if is_linked:
            folder.symlink_to(tmp_path / name)
        reload(bot)
        assert bot.say(text)


@pytest.mark.parametrize(("old", "name", "text"), OLD)
def test_a_migrated_folder_is_packed_whole(tmp_path, old, name, text):
    Harness(old, home=tmp_path / "home").close()
    hmapdev("pack", tmp_path / "home/plugins" / name, "-o", packed := tmp_path / "packed.hmap")
    with Harness(packed) as bot:
        assert bot.say(text)


@pytest.mark.parametrize(("old", "name", "text"), OLD)
def test_a_migration_that_dies_at_any_rename_is_made_again(tmp_path, old, name, text):
    for step in range(1, 1000):
        home = tmp_path / str(step)
        unpack(old, folder := home / "plugins" / name)
        (folder / "mine.txt").write_text("kept")
        # A harness that is killed leaves its temporary folder.
        env = os.environ | {"TMPDIR": str(tmp_path)}
        died = subprocess.run([sys.executable, "-c", DYING, str(step), home], env=env).returncode
        with Harness(home=home) as bot:
            reload(bot)
            assert bot.say(text)
        assert (folder / "mine.txt").read_text() == "kept"
        assert died in (0, -9)
        if not died:
            break
    assert step > 5


def test_a_plugin_cannot_have_a_migration_write_outside_its_folder(tmp_path):
    unpack(DIARY, folder := tmp_path / "home/plugins/diary")
    shutil.rmtree(folder / ".hmap/bin")
    (outside := tmp_path / "outside").mkdir()
    (folder / ".hmap/bin").symlink_to(outside)
    with Harness(home=tmp_path / "home") as bot:
        assert "a link leads it out" in bot.run(bot.runtime.supervisor.reload()).failed["diary"]
    assert os.listdir(outside) == []


def test_a_first_xiaoqing_outline_keeps_its_services_and_its_jobs_delivery():
    with Harness(FIRST / "clock.hmap") as clock:
        assert clock.say("/clock") == ["True False"]
        (sent,) = clock.run_schedule("loud")
        assert sent["params"]["group_id"] == 20002
        assert clock.run_schedule("quiet") == []
        assert clock.logs == ""


@runs_greeter
def test_a_first_maibot_outline_is_read(tmp_path):
    greeter = published("local_greeter", "0.1.0")
    outline = json.loads(contents(greeter)[".hmap/maibot.json"])
    for later in ("format", "aliases", "has_older_hooks"):
        del outline[later]
    changes = {".hmap/maibot.json": json.dumps(outline).encode()}
    with Harness(changed(greeter, tmp_path / "first.hmap", changes)) as bot:
        assert bot.say("/hello") == ["你好！"]


def test_a_later_version_is_refused_before_anything_is_replaced(tmp_path):
    later = f"EXTENSION_VERSION = {EXTENSION_VERSION + 1}\n".encode()
    with Harness(tally := published("tally", "0.1.0")) as bot:
        pid = bot.runtime.supervisor.slot("tally").process.pid
        with pytest.raises(HmapError, match="Upgrade hmapdev"):
            bot.install(changed(tally, tmp_path / "later.hmap", {VERSION_FILE: later}))
        assert bot.runtime.supervisor.slot("tally").process.pid == pid


@pytest.mark.parametrize(("step", "cure"), [(1, "Upgrade hmapdev"), (-1, "Rebuild the plugin")])
def test_another_version_that_shows_only_in_the_handshake_is_refused(tmp_path, step, cure):
    today = bundle(tmp_path, "p", "")
    source = contents(today)[VERSION_FILE] + f"EXTENSION_VERSION += {step}\n".encode()
    with pytest.raises(HmapError, match=cure):
        Harness(changed(today, tmp_path / "other.hmap", {VERSION_FILE: source}))
