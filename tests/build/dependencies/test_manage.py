"""`add`, `remove` and `update`."""

import json
import subprocess

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.build.builder import Options
from hmapdev.build.managing import Dependencies
from hmapdev.families.registry import open_builder
from hmapdev.project.problems import Report
from tests.build.dependencies.bundles import locked
from tests.build.dependencies.wheels import source_of, write_wheel
from tests.build.projects import build, build_one, problems, tree
from tests.bundle.helpers import contents
from tests.support import hmapdev, write_tree

pytestmark = pytest.mark.usefixtures("wheels")


def managing(root):
    return Dependencies(open_builder(root, Options(), Report()))


def test_the_commands_print_what_changed(wheels, needing):
    write_wheel(wheels, "a", headers=["Requires-Dist: b"])
    write_wheel(wheels, "b")
    root = needing()
    assert hmapdev("add", "a", cwd=root).stdout == "+ a 1.0\n+ b 1.0\n"
    assert json.loads((root / "plg.json").read_text())["dependencies"] == ["a>=1.0"]
    assert problems(root, frozen=True) == {}

    for name in "ab":
        write_wheel(wheels, name, "2.0", headers=["Requires-Dist: b"] if name == "a" else [])
    before = tree(root)
    assert managing(root).update([], dry_run=True) == ["~ a 1.0 -> 2.0", "~ b 1.0 -> 2.0"]
    assert (managing(root).add(["A"]), tree(root)) == ([], before)
    assert hmapdev("update", "b", "--project", root).stdout == "~ b 1.0 -> 2.0\n"
    assert hmapdev("remove", "A", cwd=root).stdout == "- a 1.0\n- b 2.0\n"


def test_a_build_that_changes_the_lock_says_how(wheels, needing):
    write_wheel(wheels, "a")
    said = []
    build(needing("a"), notify=said.append)
    assert "+ a 1.0" in said


def test_a_failure_changes_nothing(wheels, needing):
    write_wheel(wheels, "a", headers=["Requires-Dist: b"])
    write_wheel(wheels, "b")
    managing(root := needing()).add(["a"])
    before = tree(root)
    for attempt, why in [
        (lambda them: them.add(["b", "absent"]), "absent"),
        (lambda them: them.add(["git+https://example.com/x"]), "NAME @ git"),
        (lambda them: them.add(["asyncio"]), "part of Python"),
        (lambda them: them.add(["homeagent"]), "in every bundle"),
        (lambda them: them.add(["PIL"]), "hmapdev add pillow"),
        (lambda them: them.add(["./c-1-py3-none-any.whl"]), "is missing"),
        (lambda them: them.add([f"c @ http://me:{'x' * 8}@127.0.0.1/c.whl"]), "holds a login"),
        (lambda them: them.add(["c @ file:///${HOME}/c-1-py3-none-any.whl"]), "the variable"),
        (lambda them: them.remove(["a", "b"]), "exclude_dependencies"),
        (lambda them: them.update(["a==2"], dry_run=False), "takes names"),
    ]:
        with pytest.raises(HmapError, match=why):
            attempt(managing(root))
        assert tree(root) == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_plg_json_keeps_its_layout(wheels, needing, encoding):
    for name in "ab":
        write_wheel(wheels, name)
    text = '{\r\n\t"name": "demo",  "version": "1",\r\n\t"Dependencies": [\r\n\t\t"a"\r\n\t],'
    text += ' "author": "小青"\r\n}'
    root = write_tree(needing(), {"plg.json": text.encode(encoding), "plugin.py": "unfinished("})
    managing(root).add(["b[x]; os_name == 'posix'", "a<2"])
    edited = text.replace('"a"', """"a<2",\r\n\t\t"b[x]>=1.0; os_name == 'posix'\"""")
    assert (root / "plg.json").read_bytes() == edited.encode(encoding)
    managing(root).remove(["b"])
    assert (root / "plg.json").read_bytes() == text.replace('"a"', '"a<2"').encode(encoding)


def test_a_xiaoqing_plugin_s_list_is_its_requirements(tmp_path, wheels):
    for name in "abc":
        write_wheel(wheels, name)
    hmapdev("init", "demo", "--template", "xiaoqing", cwd=tmp_path)
    listed = "# 依赖\r\na  # 网络\r\nb \\\r\n  --hash=sha256:00\r\n# end".encode("gbk")
    root = write_tree(tmp_path / "demo", {"requirements.txt": listed})
    managing(root).add(["a==1.0", "c"])
    managing(root).remove(["b"])
    edited = "# 依赖\r\na==1.0  # 网络\r\n# end\r\nc>=1.0\r\n"
    assert (root / "requirements.txt").read_bytes() == edited.encode("gbk")
    assert problems(root, frozen=True) == {}


def test_a_maibot_plugin_s_list_is_in_its_manifest(tmp_path, wheels):
    for name, version in [("a", "1.0"), ("b", "1.0"), ("tomli_w", "1.0")]:
        write_wheel(wheels, name, version)
    write_wheel(wheels, "maibot_plugin_sdk", "2.9.0", files={"maibot_sdk/__init__.py": ""})
    hmapdev("init", "demo", "--template", "maibot", cwd=tmp_path)
    root = tmp_path / "demo"
    before = (root / "_manifest.json").read_bytes()
    managing(root).add(["a", "b[extra]"])
    listed = json.loads((root / "_manifest.json").read_bytes())["dependencies"]
    assert listed == [
        {"type": "python_package", "name": name, "version_spec": ">=1.0"} for name in "ab"
    ]
    assert "b[extra]>=1.0" in (root / "requirements.txt").read_text()
    assert "lock-stale" not in problems(root, frozen=True)
    managing(root).remove(["a", "b"])
    assert json.loads((root / "_manifest.json").read_bytes()) == {
        "dependencies": [],
        **json.loads(before),
    }


def xiaoqing_plugin(tmp_path, files):
    own = {"plugin.json": '{"name": "demo", "version": "1.0.0"}', "main.py": ""}
    return write_tree(tmp_path / "demo", own | files)


def test_adding_a_listed_package_keeps_its_bounds_and_extras(tmp_path, wheels):
    for version in ("1.0", "2.0"):
        write_wheel(wheels, "a", version)
    root = xiaoqing_plugin(tmp_path, {"requirements.txt": "a[x]<2     # 2.0 is broken"})
    assert managing(root).add(["A[y]"]) == ["+ a 1.0"]
    assert (root / "requirements.txt").read_text() == "a[x,y]<2     # 2.0 is broken"
    assert managing(root).add(["a>=2"]) == ["~ a 1.0 -> 2.0"]
    assert (root / "requirements.txt").read_text() == "a[x,y]>=2     # 2.0 is broken"


def test_maibot_s_manifest_keeps_a_package_that_gains_an_extra(tmp_path, wheels):
    for name, version in [("a", "1.0"), ("tomli_w", "1.0"), ("maibot_plugin_sdk", "2.9.0")]:
        write_wheel(wheels, name, version)
    hmapdev("init", "demo", "--template", "maibot", cwd=tmp_path)
    root = tmp_path / "demo"
    for requirement in ("a", "a[x]", "a<2"):
        managing(root).add([requirement])
    (listed,) = json.loads((root / "_manifest.json").read_bytes())["dependencies"]
    assert (listed["version_spec"], (root / "requirements.txt").read_text()) == ("<2", "a[x]<2\n")
    assert "lock-stale" not in problems(root, frozen=True)


def test_lines_that_builds_skip_or_include_are_taken_as_builds_take_them(tmp_path, wheels):
    for name in ("a", "b", "asyncio"):
        write_wheel(wheels, name)
    files = {"requirements.txt": "asyncio\nsqlite3\n-r more.txt\n", "more.txt": "b"}
    root = xiaoqing_plugin(tmp_path, files)
    assert managing(root).add(["a"]) == ["+ a 1.0", "+ b 1.0"]
    assert "lock-stale" not in problems(root, frozen=True)
    with pytest.raises(HmapError, match="includes"):
        managing(root).remove(["b"])


def test_an_edit_keeps_the_byte_order_and_the_mode(tmp_path, wheels):
    write_wheel(wheels, "a")
    root = xiaoqing_plugin(tmp_path, {"requirements.txt": "\ufeff# 依赖\n".encode("utf-16-be")})
    (path := root / "requirements.txt").chmod(0o666)
    managing(root).add(["a"])
    assert path.read_bytes() == "\ufeff# 依赖\na>=1.0\n".encode("utf-16-be")
    assert path.stat().st_mode & 0o777 == 0o666


def test_a_package_for_no_target_still_gets_its_lock(needing):
    managing(root := needing()).add(["a; sys_platform == 'win32'"])
    assert problems(root, frozen=True) == {}


def test_optional_packages_missed_while_offline_are_asked_for_again(tmp_path, wheels):
    write_wheel(wheels, "a")
    code = "try:\n    import jieba\nexcept ImportError:\n    pass\n"
    root = xiaoqing_plugin(tmp_path, {"main.py": code})
    hmapdev("add", "a", "--offline", cwd=root)
    write_wheel(wheels, "jieba")
    build(root)
    assert locked(root) == {"a": "1.0", "jieba": "1.0"}


def test_an_edit_stands_though_the_venv_cannot_follow(wheels, needing):
    for name in "ab":
        write_wheel(wheels, name, files={"shared.py": name})
    hmapdev("sync", cwd=(root := needing("a")))
    done = hmapdev("add", "b", cwd=root)
    assert (done.returncode, done.stdout) == (0, "+ b 1.0\n")
    assert ".venv was not updated" in done.stderr
    assert "shared.py" in done.stderr


def test_a_git_dependency_stays_at_its_commit_until_updated(tmp_path, wheels, needing):
    repository = tmp_path / "repository"

    def commit(text):
        wheel = write_wheel(repository, "a", files={"a/text.py": text})
        write_tree(repository, source_of(wheel))
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
        for command in (["init", "-qb", "main"], ["add", "."], [*identity, "commit", "-qm", text]):
            subprocess.run(["git", *command], cwd=repository, check=True)

    commit("first")
    write_wheel(wheels, "b")
    managing(root := needing()).add([f"a @ git+{repository.as_uri()}@main"])
    commit("second")
    assert managing(root).add(["b"]) == ["+ b 1.0"]
    assert contents(build_one(root, frozen=True))[".hmap/lib/a/text.py"] == b"first"
    assert "repository" not in json.dumps(json.loads((root / "plg.lock").read_text())["packages"])
    (change,) = managing(root).update(["a"], dry_run=False)
    assert change.startswith("~ a 1.0 (")
    assert contents(build_one(root))[".hmap/lib/a/text.py"] == b"second"
    assert locked(root) == {"a": "1.0", "b": "1.0"}
