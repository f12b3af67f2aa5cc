"""What a bundle holds of its packages, and what it claims to need."""

import json
import random
import re
import sys

import pytest

from hmapdev.bundle import rules
from hmapdev.bundle.reader import open_bundle
from tests.build.dependencies.bundles import python_needed, run_in
from tests.build.dependencies.wheels import NATIVE, write_wheel
from tests.build.projects import build_one, plugin_code, problems
from tests.bundle.helpers import contents
from tests.pythons import python_3
from tests.support import hmapdev, write_tree

pytestmark = pytest.mark.usefixtures("wheels")


def native_wheels(wheels, name, minor, files, version="1.0"):
    for system in NATIVE.values():
        write_wheel(wheels, name, version, tag=f"cp3{minor}-cp3{minor}-{system}", files=files)


def test_several_pythons_share_all_that_they_can(tmp_path, wheels, needing):
    for minor in (10, 13):
        files = {"a/__init__.py": "", "a/config.py": f"N = {minor}", "a/big.txt": "same"}
        native_wheels(wheels, "a", minor, files | {f"a/fast.cpython-3{minor}-x.so": ""})
        native_wheels(wheels, "b", minor, {"b/data.txt": str(minor)})
    write_wheel(wheels, "backport")
    root = needing("a", "b", "backport; python_version < '3.11'")
    shown = hmapdev("build", root, "--python", "3.13", "--python", "3.10").stdout
    assert re.search(r"needs Python 3.10 or 3.13; (glibc|macOS) \d+\.\d+ or later", shown)
    (bundle,) = (root / "dist").glob("*.hmap")
    assert {name for name in contents(bundle) if re.search(r"/(a|backport)/|data.txt", name)} == {
        *(".hmap/lib/a/__init__.py", ".hmap/lib/a/big.txt"),
        *(".hmap/lib/a/config.py", ".hmap/lib/a/config.cpython-313.py"),
        *(".hmap/lib/a/fast.cpython-310-x.so", ".hmap/lib/a/fast.cpython-313-x.so"),
        *(".hmap/lib-cp310/b/data.txt", ".hmap/lib-cp313/b/data.txt"),
        ".hmap/lib-cp310/backport/__init__.py",
    }
    code = "import a.config, pkgutil; print(a.config.N, pkgutil.get_data('b', 'data.txt'))"
    for minor in (10, 13):
        assert run_in(bundle, tmp_path / "out", code, python_3(minor)) == f"{minor} b'{minor}'"


def test_the_floors_are_those_of_the_wheels(wheels, needing):
    native_wheels(wheels, "a", 12, {})
    with open_bundle(build_one(needing("a", python="3.12"), "all", bundle=True)) as bundle:
        assert bundle.needs == (tuple(sorted(NATIVE)), ("3.12",), "2.28", "11.0")
    with open_bundle(build_one(needing("a", python="3.12"), "linux/amd64")) as bundle:
        assert bundle.needs == (("linux/amd64",), ("3.12",), "2.17", "")


@pytest.mark.parametrize(
    ("code", "keys", "needed"),
    [
        ("from datetime import UTC", {}, "3.11+"),
        ("import imghdr", {}, "3.10 3.11 3.12"),
        ("import itertools\nitertools.batched", {"python": "3.12"}, "3.12+"),
        ("import imghdr", {"dependencies": ["imghdr"]}, "3.10+"),
    ],
)
def test_the_claim_fits_the_standard_library_in_use(wheels, needing, code, keys, needed):
    write_wheel(wheels, "imghdr")
    root = write_tree(needing(*keys.pop("dependencies", ()), **keys), {"plugin.py": code})
    assert python_needed(build_one(root)) == needed


def test_a_chosen_python_that_the_code_rules_out_is_named(wheels, needing):
    for minor in (11, 12):
        native_wheels(wheels, "a", minor, {})
    code = {"plugin.py": "import os\nfrom itertools import batched"}
    for python in ("3.11", ["3.11", "3.12"]):
        error = problems(write_tree(needing("a", python=python), code))["python-version"]
        assert error.startswith("plugin.py:2: itertools.batched needs Python 3.12 or later")
    fitting = re.search(r'"python": "(.*?)"', error)[1]
    assert python_needed(build_one(write_tree(needing("a", python=fitting), code))) == "3.12"
    both = {"plugin.py": "import imghdr, copy\ncopy.replace"}
    assert "imghdr is gone" in problems(write_tree(needing(), both))["python-version"]


def test_console_scripts_run_on_the_bundles_packages(tmp_path, wheels, needing):
    files = {
        "a/cli.py": "import sys\ndef main():\n    print(sys.argv[1:])",
        "a-1.0.dist-info/entry_points.txt": "[console_scripts]\nrun-a = a.cli:main",
        "a-1.0.data/scripts/old": '#!python\n"""Doc."""\nfrom __future__ import annotations\n'
        "import a\nprint(a.VERSION)",
    }
    write_wheel(wheels, "a", files=files)
    bundle = build_one(needing("a"))
    assert not any(sys.executable.encode() in data for data in contents(bundle).values())
    code = "import os; os.system('run-a \"x y\"; old')"
    assert run_in(bundle, tmp_path / "a folder", code) == "['x y']\n1.0"


def test_what_a_pth_file_provides_can_be_imported(wheels, needing):
    hook = "import sys, a; sys.modules['made_up'] = a"
    write_wheel(wheels, "a", files={"a.pth": f"inner\n{hook}\n", "inner/deep.py": "N = 7"})
    code = plugin_code("f'{deep.N} {made_up.VERSION}'", "deep, made_up")
    root = write_tree(needing("a"), {"plugin.py": code})
    done = hmapdev("call", root, "demo_ask")
    assert json.loads(done.stdout)["content"] == "7 1.0"
    assert "deep" not in done.stderr
    hmapdev("check", build_one(root))


def test_hmapignore_trims_packages_only_by_lines_that_name_them(wheels, needing):
    names = ["a/tests/big.txt", "a/keep.txt", "a/fonts/1.ttf", "a/fonts/2.ttf", "a/x..y"]
    write_wheel(wheels, "a", files=dict.fromkeys(names, ""))
    lines = ["*.txt", ".hmap/lib/**/tests/", "/.hmap/lib-linux-amd64/a/fonts/*"]
    lines.append("!.hmap/lib/a/fonts/2.ttf")
    lines.append(re.search(r"`(.*)`", problems(needing("a"))["dependency-file"])[1])
    files = contents(build_one(write_tree(needing("a"), {".hmapignore": "\n".join(lines)})))
    assert [name for name in names if f".hmap/lib/{name}" in files] == [names[1], names[3]]


def test_inspect_fits_a_screen_and_says_who_needs_each_package(wheels, needing):
    names = [f"p{number}" for number in range(14)]
    write_wheel(wheels, "top", headers=[f"Requires-Dist: {name}" for name in names])
    for number, name in enumerate(names):
        write_wheel(wheels, name, files={f"{name}/data": str(7 ** (300 * number))})
    bundle = build_one(needing("top"))
    summary = hmapdev("inspect", bundle).stdout
    assert len(summary.splitlines()) <= 24
    assert re.search(r"Part\n.* KiB  p13 1.0, for top\n", summary)
    assert "Needs      Python 3.10 or later" in summary
    everything = hmapdev("inspect", bundle, "--files").stdout
    assert "top 1.0, for the plugin" in everything
    assert ".hmap/lib/p0/data" in everything


def test_a_bundle_that_is_too_large_names_its_packages(wheels, needing, monkeypatch):
    monkeypatch.setattr(rules, "RELEASED_KERNELS_LIMIT", 1 << 20)
    noise = {f"a/tests/{n}": random.Random(n).randbytes(200_000).hex() for n in range(6)}
    write_wheel(wheels, "a", files=noise)
    error = problems(root := needing("a"))["bundle-too-large"]
    assert "Largest: .hmap/lib/a/ (1." in error
    assert problems(write_tree(root, {".hmapignore": re.search(r"`(.*)`", error)[1]})) == {}


def test_the_hint_for_a_well_known_import_adds_its_package(wheels, needing):
    write_wheel(wheels, "pillow", files={"PIL/__init__.py": ""})
    error = problems(root := write_tree(needing(), {"plugin.py": "import PIL"}))["import-missing"]
    hmapdev(*re.search(r"`hmapdev (.*)`", error)[1].split(), cwd=root)
    assert problems(root) == {}
