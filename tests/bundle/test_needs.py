import json
import random

import pytest

from hmapdev.base import pythons
from hmapdev.base.errors import HmapError
from hmapdev.base.platforms import Platform
from hmapdev.bundle.needs import HostNeeds, Machine, unmet_need
from hmapdev.bundle.reader import open_bundle
from hmapdev.bundle.unpack import unpack
from tests.build.projects import build_one, make_project
from tests.released.stored import STORED

LINUX, MAC = Platform("linux", "amd64"), Platform("darwin", "arm64")
NATIVE = HostNeeds(("linux/amd64", "darwin/arm64"), ("3.10+",), "2.28", "13.0")


@pytest.mark.parametrize(
    ("machine", "why"),
    [
        (Machine(LINUX, "2.28"), ""),
        (Machine(LINUX, "2.9"), "needs glibc 2.28 or later, and this machine has 2.9"),
        (Machine(LINUX, ""), "musl"),
        (Machine(MAC, "13.0.1"), ""),
        (Machine(MAC, "12.7"), "needs macOS 13.0 or later"),
        (Machine(Platform("linux", "arm64"), "2.39"), "this machine is linux/arm64"),
    ],
)
def test_a_machine_is_judged(machine, why):
    unmet = unmet_need(NATIVE, "a.hmap", machine)
    assert why in str(unmet) if why else unmet is None


def test_needs_survive_json_and_bad_ones_are_refused():
    assert HostNeeds.parse(json.loads(json.dumps(NATIVE._asdict())), "x") == NATIVE
    for bad in ([], {"python": "3.11"}, {"python": [3.11]}, {"glibc": "new"}, {"python": ["2.7"]}):
        with pytest.raises(HmapError, match="x is damaged"):
            HostNeeds.parse(bad, "x")


def test_any_set_of_versions_is_spelt_exactly():
    chance = random.Random(1)
    for _ in range(200):
        minors = {minor for minor in pythons.ALL_MINORS if chance.random() < 0.7}
        assert pythons.minors_in(pythons.spell(minors)) == minors


def test_an_old_bundles_needs_are_read_from_its_script():
    with open_bundle(STORED / "keeper.hmap") as bundle:
        assert bundle.launch == ("homeagent.main", HostNeeds(python=("3.10+",)), "")


def test_a_bundle_for_an_absent_python_is_not_unpacked(tmp_path, monkeypatch):
    newer = "3.20"
    root = make_project(tmp_path / "demo", {"later.py": "some newer syntax"}, python=newer)
    bundle = build_one(root)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(HmapError, match=f"needs Python {newer} or later, and there is no working"):
        unpack(bundle, tmp_path / "out")
    assert not (tmp_path / "out").exists()
