import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hmapdev.base.platforms import host_platform
from hmapdev.build import pipeline
from tests.build.dependencies.bundles import locked, python_needed, recorded_targets
from tests.build.dependencies.wheels import NATIVE, write_sdist, write_wheel
from tests.build.projects import build, build_one, make_project, plugin_code, problems
from tests.bundle.helpers import contents
from tests.support import hmapdev, write_tree

pytestmark = pytest.mark.usefixtures("wheels")


def test_conflicting_versions_run_side_by_side_without_the_hosts_packages(tmp_path, wheels):
    answer = "f'{shared.VERSION} {importlib.util.find_spec(\"pytest\")}'"
    code = {"plugin.py": plugin_code(answer, "shared, importlib.util")}

    def ask(version):
        root = make_project(tmp_path / version, code, dependencies=[f"shared=={version}"])
        done = hmapdev("call", root, "demo_ask", env={"HOMEAGENT_PYTHON": sys.executable})
        return json.loads(done.stdout)["content"]

    for version in ("1.0", "2.0"):
        write_wheel(wheels, "shared", version)
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(ask, ["1.0", "2.0"])) == ["1.0 None", "2.0 None"]


def test_each_target_gets_its_own_wheels(wheels, needing):
    write_wheel(wheels, "pure", headers=["Requires-Dist: native"])
    for platform in NATIVE.values():
        write_wheel(wheels, "native", tag=f"cp312-cp312-{platform}")
    root = needing("pure", python="3.12")
    for target, bundle in build(root, "all").items():
        assert NATIVE[target].encode() in contents(bundle)[".hmap/lib/native/__init__.py"]
        assert (python_needed(bundle), recorded_targets(bundle)) == ("3.12", [target])

    merged = build_one(root, bundle=True)
    assert recorded_targets(merged) == sorted(NATIVE)
    assert {
        name for name in contents(merged) if name.endswith("e/__init__.py") and "lib" in name
    } == {
        ".hmap/lib/pure/__init__.py",
        *(f".hmap/lib-{target.replace('/', '-')}/native/__init__.py" for target in NATIVE),
    }

    build(root, next(target for target in NATIVE if target != str(host_platform())))
    assert not (root / "build").exists()


@pytest.mark.parametrize(
    ("wheel", "needed", "portable"),
    [
        ({}, "3.10+", True),
        ({"headers": ["Requires-Python: >=3.11"]}, "3.11+", True),
        ({"headers": ["Requires-Python: <3.14"]}, "3.10 3.11 3.12 3.13", True),
        ({"headers": ["Requires-Dist: other; python_version < '3.11'"]}, "3.11+", True),
        ({"headers": ["Requires-Dist: other; python_version >= '3.13'"]}, "3.10 3.11 3.12", True),
        (
            {"headers": ["Requires-Dist: other; python_version > '3.12' and extra == 'x'"]},
            "3.10+",
            True,
        ),
        ({"headers": ["Requires-Dist: other; sys_platform == 'darwin'"]}, "3.10+", False),
        ({"tag": "cp311-abi3-manylinux_2_17_x86_64"}, "3.11+", False),
    ],
)
def test_a_bundle_asks_for_no_more_than_it_needs(wheels, needing, wheel, needed, portable):
    write_wheel(wheels, "other")
    write_wheel(wheels, "lib", **wheel)
    bundle = build_one(needing("lib"), "linux/amd64", pythons=["3.12"])
    assert (python_needed(bundle), not recorded_targets(bundle)) == (needed, portable)


def test_a_missing_wheel_names_the_package_and_the_target(wheels, needing):
    write_wheel(wheels, "native", tag=f"py3-none-{NATIVE['linux/amd64']}")
    root = needing("native")
    error = problems(root, "linux/amd64", "darwin/arm64")["dependency"]
    assert "native==1.0" in error
    assert "darwin/arm64" in error
    assert not (root / "dist").exists()


def test_a_source_archive_will_do_only_if_it_is_pure(tmp_path, wheels, needing):
    write_sdist(wheels, write_wheel(tmp_path, "pure"))
    write_sdist(
        wheels, write_wheel(tmp_path, "native", tag=f"py3-none-{NATIVE[str(host_platform())]}")
    )
    assert ".hmap/lib/pure/__init__.py" in contents(build_one(needing("pure"), "darwin/arm64"))
    error = problems(needing("native"))["dependency"]
    assert f"native 1.0 has no wheel for {host_platform()}" in error


def test_the_lock_holds_versions_until_they_no_longer_fit(wheels, needing):
    write_wheel(wheels, "a")
    root = needing("a")
    assert "is missing" in problems(root, frozen=True)["lock-stale"]
    assert set(problems(root, action=pipeline.check)) == {"lock-stale"}
    assert not (root / "plg.lock").exists()
    build(root, pythons=["3.13"])
    assert problems(root, frozen=True) == {}

    write_wheel(wheels, "a", "2.0")
    write_wheel(wheels, "b")
    assert "does not match" in problems(needing("a", "b"), frozen=True)["lock-stale"]
    build(root)
    assert locked(root) == {"a": "1.0", "b": "1.0"}
    build(needing("a>1"))
    assert locked(root) == {"a": "2.0"}
    assert json.loads((root / "plg.lock").read_text())["wanted"]["python"] == ["3.13"]


def test_the_bundle_is_the_same_from_another_mirror(tmp_path, wheels, needing, monkeypatch):
    extras = {"entry_points.txt": "[console_scripts]\nrun = a:run\n", "licenses/LICENSE": "MIT"}
    write_wheel(
        wheels, "a", files={f"a-1.0.dist-info/{name}": text for name, text in extras.items()}
    )
    root = needing("a")
    first = build_one(root).read_bytes()
    assert "wheels" not in (root / "plg.lock").read_text()
    monkeypatch.setenv("PIP_FIND_LINKS", str(wheels.rename(tmp_path / "mirror")))
    shutil.rmtree(tmp_path / "cache")
    bundle = build_one(root, frozen=True)
    assert bundle.read_bytes() == first
    vendored = {name.removeprefix(".hmap/lib/") for name in contents(bundle) if "/lib/" in name}
    kept = {f"a-1.0.dist-info/{name}" for name in ("METADATA", "WHEEL", "RECORD", *extras)}
    assert vendored == {"a/__init__.py", *kept}


def test_a_wheel_that_differs_from_the_lock_is_refused(tmp_path, wheels, needing):
    write_wheel(wheels, "a")
    build(root := needing("a"))
    write_wheel(wheels, "a", files={"a/extra.py": ""})
    for folder in ("uv", "cache"):
        shutil.rmtree(tmp_path / folder)
    assert "Hash mismatch" in problems(root)["dependency"]


@pytest.mark.parametrize(
    ("edit", "why"),
    [
        (lambda text: text.replace('"format": 1', '"format": 4'), "Upgrade hmapdev"),
        (lambda text: text.replace('"name": "a"', '"name": "--no-index"'), "is damaged"),
        (lambda text: f"<<<<<<< HEAD\n{text}", "Delete it"),
    ],
)
def test_an_unreadable_lock_is_reported_and_kept(needing, edit, why):
    package = {"name": "a", "version": "1.0"}
    lock = {"format": 1, "python": "3.12", "dependencies": ["a"], "packages": [package]}
    root = write_tree(needing("a"), {"plg.lock": (text := edit(json.dumps(lock)))})
    assert why in problems(root)["lock-invalid"]
    assert (root / "plg.lock").read_text() == text


def test_bad_requirements(needing):
    assert "--no-index" in problems(needing("--no-index"))["dependency-invalid"]
    assert "absent" in problems(needing("absent"))["dependency"]


def test_a_wheel_given_by_its_address(tmp_path, needing):
    wheel = write_wheel(tmp_path / "elsewhere", "a")
    files = contents(build_one(needing(f"a @ {wheel.as_uri()}")))
    assert ".hmap/lib/a/__init__.py" in files
    assert not any(b"elsewhere" in data for data in files.values())


def test_files_of_packages_that_cannot_ship(wheels, needing):
    write_wheel(wheels, "dots", files={"dots/a..b.txt": ""})
    assert "dots 1.0 has the file dots/a..b.txt" in problems(needing("dots"))["dependency-file"]
    for name in "ab":
        write_wheel(wheels, name, files={"README": name, "same.py": ""})
    write_wheel(wheels, "c", files={"same.py": "different"})
    files = contents(build_one(needing("a", "b")))
    assert (".hmap/lib/same.py" in files, ".hmap/lib/README" in files) == (True, False)
    assert "a 1.0 and c 1.0 each have" in problems(needing("a", "c"))["dependency"]


def test_clashing_data_is_not_dropped_from_a_package(wheels, needing):
    for name in "abc":
        files = {f"shared/{name}.py": "", "shared/README.md": name, "shared/units.json": "{}"}
        write_wheel(
            wheels, name, files=files | ({"shared/units.json": "[]"} if name == "c" else {})
        )
    assert contents(build_one(needing("a", "b")))[".hmap/lib/shared/units.json"] == b"{}"
    assert "their own shared/units.json" in problems(needing("a", "c"))["dependency"]


def test_offline_uses_only_the_cache(tmp_path, needing, index, monkeypatch):
    write_wheel(tmp_path / "main/a", "a")
    monkeypatch.setenv("PIP_INDEX_URL", f"{index}/main")
    root = needing("a")
    assert "--offline" in problems(root, offline=True)["dependency"]
    build(root)
    assert "127.0.0.1" not in (root / "plg.lock").read_text()
    for folder in ("main", "cache"):
        shutil.rmtree(tmp_path / folder)
    assert problems(root, offline=True) == {}


def test_uvs_index_wins_over_pips(tmp_path, needing, index, monkeypatch):
    write_wheel(tmp_path / "pips/a", "a", "2.0")
    write_wheel(tmp_path / "uvs/a", "a", "1.0")
    monkeypatch.setenv("PIP_INDEX_URL", f"{index}/pips")
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{index}/uvs")
    build(root := needing("a"))
    assert locked(root) == {"a": "1.0"}


def test_an_extra_index_comes_first_but_need_not_serve_every_target(
    tmp_path, needing, index, monkeypatch
):
    write_wheel(tmp_path / "extra/a", "a", tag=f"py3-none-{NATIVE['linux/amd64']}")
    write_wheel(tmp_path / "main/a", "a", tag=f"py3-none-{NATIVE['darwin/arm64']}")
    write_wheel(tmp_path / "main/a", "a", "9.0")
    settings = f"[global]\nindex-url = {index}/main\n[install]\nextra-index-url = {index}/extra\n"
    monkeypatch.setenv("PIP_CONFIG_FILE", str(write_tree(tmp_path, {"conf": settings}) / "conf"))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path))
    root = needing("a")
    assert len(build(root, "linux/amd64", "darwin/arm64")) == 2
    assert locked(root) == {"a": "1.0"}


def test_uv_s_extra_index_alone_serves_its_packages(tmp_path, wheels, needing, index, monkeypatch):
    write_wheel(tmp_path / "extra/a", "a", tag=f"py3-none-{NATIVE['linux/amd64']}")
    write_wheel(tmp_path / "main/a", "a", tag=f"py3-none-{NATIVE['darwin/arm64']}")
    monkeypatch.setenv("UV_INDEX_URL", f"{index}/main")
    monkeypatch.setenv("UV_EXTRA_INDEX_URL", f"{index}/extra")
    assert problems(root := needing("a"), "linux/amd64") == {}
    assert "no wheel for darwin/arm64" in problems(root, "darwin/arm64")["dependency"]


@pytest.mark.parametrize("damage", [os.unlink, lambda path: path.write_text("V = 666")])
def test_a_damaged_cache_is_installed_again(tmp_path, wheels, needing, damage):
    write_wheel(wheels, "aa", "1.0")
    root = needing("aa")
    whole = contents(build_one(root))
    damage(next((tmp_path / "cache/vendor").glob("*/lib/**/*.py")))
    assert contents(build_one(root)) == whole


def test_an_import_must_be_provided_on_every_target(wheels, needing):
    write_wheel(wheels, "aa", "1.0")
    root = needing("aa; sys_platform == 'darwin'")
    (root / "plugin.py").write_text(plugin_code(imports="aa"))
    assert "import-missing" in problems(root, "all")
    assert problems(root, "darwin/arm64") == {}
