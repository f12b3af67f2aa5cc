import zipfile

from hmapdev.build.audit import check_bundle
from hmapdev.families.registry import FAMILIES, private_files_in_bundle
from hmapdev.project.problems import Report
from tests.build.projects import build_one, make_project
from tests.bundle.helpers import contents
from tests.support import hmapdev, write_tree


def found(path, files=None):
    if files:
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in files.items():
                archive.writestr(name, data)
    report = Report()
    check_bundle(
        path, [family.check_bundle for family in FAMILIES], private_files_in_bundle, report
    )
    return {(problem.code, problem.file) for problem in report}


def test_a_built_bundle_is_clean(tmp_path):
    assert hmapdev("check", build_one(make_project(tmp_path))).stdout == "No problems\n"


def test_a_hand_edited_bundle_shows_all_its_faults(tmp_path):
    files = contents(build_one(make_project(tmp_path)))
    del files[".hmap/files.json"]
    files |= {"plugin.py": "import nowhere", "bad.py": "(", "a/.env": "", "a..b": ""}
    files["plugin.json"] = files["plugin.json"].replace(b'"1.2.0"', b'"1.2"')
    assert found(tmp_path / "edited.hmap", files) == {
        *(("import-missing", "plugin.py"), ("syntax", "bad.py"), ("sdk", "plugin.json")),
        *(("secret-packed", "a/.env"), ("name-dot-dot", "a..b")),
    }


def test_a_changed_file_is_found(tmp_path):
    files = contents(build_one(make_project(tmp_path))) | {"plugin.py": ""}
    assert ("file-changed", "plugin.py") in found(tmp_path / "edited.hmap", files)


def test_upstreams_kind_of_bundle_is_clean(tmp_path):
    manifest = '{"name": "a", "version": "1", "entry": "plugin.bin"}'
    assert not found(tmp_path / "a.hmap", {"plugin.json": manifest, "plugin.bin": "binary"})


def test_what_is_no_archive(tmp_path):
    write_tree(tmp_path, {"a.hmap": "<html>"})
    assert [code for code, _ in found(tmp_path / "a.hmap")] == ["archive"]
