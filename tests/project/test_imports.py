import sys
from textwrap import dedent

import pytest

from hmapdev.project import syntax
from hmapdev.project.files import list_files
from hmapdev.project.imports import report_missing, scan_code
from hmapdev.project.problems import Report
from tests.support import write_tree


def scanned(root, files, entry="plugin.py", **options):
    report = Report()
    listing = list_files(write_tree(root, files), report)
    scan = scan_code(root, listing, report, entries=[entry], **options)
    report_missing(scan, {"provided"}, report, lambda module: "")
    return scan, {(each.severity, each.code, each.file, each.line) for each in report}


def test_guarded_imports_are_told_from_required_ones(tmp_path):
    code = """
        import os, plain.sub
        try:
            import tried
        except (OSError, ImportError):
            import fallback
        try:
            import other_error
        except ValueError:
            pass
        with contextlib.suppress(ImportError):
            import suppressed
        if typing.TYPE_CHECKING:
            import never
        if sys.version_info < (3, 11):
            import backport
        def later():
            from lazy import name
    """
    scan, _ = scanned(tmp_path, {"plugin.py": dedent(code)})
    assert {use.top for use in scan.imports if use.required} == {"plain", "other_error", "lazy"}
    optional = {use.top for use in scan.imports if not use.required}
    assert optional == {"tried", "fallback", "suppressed", "backport"}


def test_a_missing_module_is_an_error_only_where_the_entry_leads(tmp_path):
    files = {
        "plugin.py": "import provided\nfrom pkg import inner\nimport pkg.typo",
        "pkg/inner.py": "from . import deep\nfrom .. import nothing",
        "pkg/deep.py": "\nimport needed",
        "scripts/release.py": "import needed, unneeded",
    }
    assert scanned(tmp_path, files)[1] == {
        ("error", "import-missing", "plugin.py", 3),
        ("error", "import-missing", "pkg/inner.py", 2),
        ("error", "import-missing", "pkg/deep.py", 2),
        ("warning", "import-missing", "scripts/release.py", 1),
    }


def test_importing_an_ignored_file_is_an_error(tmp_path):
    code = "import config\nfrom pkg import gen\nimport tests.data\ntry: import local\nexcept: pass"
    files = dict.fromkeys(["config.py", "pkg/__init__.py", "pkg/gen.py", "tests/data.py"], "")
    files |= {"plugin.py": code, "local.py": "", ".gitignore": "config.py\ngen.py\nlocal.py"}
    assert scanned(tmp_path, files)[1] == {
        *(("error", "import-ignored", "plugin.py", line) for line in (1, 2, 3)),
        ("warning", "import-ignored", "plugin.py", 4),
    }


def test_an_ignored_folder_does_not_hide_a_dependency_of_its_name(tmp_path):
    files = {"plugin.py": "import provided", "provided/notes.py": "", ".gitignore": "provided"}
    assert scanned(tmp_path, files)[1] == set()


def test_a_module_hidden_by_the_standard_library_is_pointed_out(tmp_path):
    files = {"plugin.py": "from calendar import DAYS", "calendar.py": "DAYS = 7"}
    assert scanned(tmp_path, files)[1] == {("warning", "import-shadowed", "calendar.py", None)}


def test_a_folder_imported_as_a_package_is_not_on_the_path(tmp_path):
    files = {"main.py": "from . import a\nimport plugins.demo.b\nimport a", "a.py": "import x"}
    scan, _ = scanned(tmp_path, files | {"b.py": "import y"}, "main.py", packages=["plugins.demo"])
    assert {use.module for use in scan.imports if use.reached} == {"a", "x", "y"}


@pytest.mark.parametrize(
    ("source", "line", "why"),
    [
        (b"x = 1\ndef broken(:", 2, "invalid syntax"),
        (b"def f():\n  await g()", 2, "outside async"),
        ("if x：pass".encode(), 1, "invalid character"),
        ("x = 1\ny = '你好'".encode("gbk"), 2, "save the file as UTF-8"),
        ("x = 1".encode("utf-16"), 1, "save the file as UTF-8"),
    ],
)
def test_bad_syntax_names_its_line_and_cause(tmp_path, source, line, why):
    report = Report()
    files = list_files(write_tree(tmp_path, {"plugin.py": source}), report)
    scan_code(tmp_path, files, report, entries=["plugin.py"])
    (problem,) = report
    assert (problem.code, problem.line) == ("syntax", line)
    assert why in problem.message
    assert ("needs ASCII punctuation" in problem.hint) == (why == "invalid character")
    assert ("newer than" in problem.hint) == (why in ("invalid syntax", "outside async"))


@pytest.mark.parametrize(
    ("code", "minor"),
    [("\ufeffx = 1\r\n", 10), ("try: pass\nexcept* OSError: pass", 11), ("import tomllib", 11)],
)
def test_the_oldest_python_is_found(tmp_path, code, minor):
    scan, problems = scanned(tmp_path, {"plugin.py": code})
    assert (scan.minor, problems) == (minor, set())


def test_code_for_a_later_python_is_not_condemned(tmp_path):
    scan, problems = scanned(tmp_path, {"plugin.py": "some new syntax"}, python="3.20")
    assert (scan.minor, problems) == (20, {("warning", "syntax-unchecked", "plugin.py", 1)})


def test_only_changed_files_are_parsed_again(tmp_path, monkeypatch):
    scanned(tmp_path, {"plugin.py": "import a", "a.py": "import missing"})
    parse, parsed = syntax.parse, []
    monkeypatch.setattr(syntax, "parse", lambda *args: parsed.append(args[0]) or parse(*args))
    _, problems = scanned(tmp_path, {"plugin.py": "import a, os", "a.py": "import missing"})
    assert parsed == [b"import a, os"]
    assert problems == {("error", "import-missing", "a.py", 1)}


@pytest.mark.skipif(sys.version_info < (3, 12), reason="this Python cannot parse them")
@pytest.mark.parametrize(
    ("code", "minor"),
    [("""f"{d['a']:>{n}}\\n" """, 10), ("""f"{d["a"]}" """, 12), ("""f"{'\\n'.join(d)}" """, 12)],
)
def test_f_strings_from_3_12_are_noticed(tmp_path, code, minor):
    assert scanned(tmp_path, {"plugin.py": code})[0].minor == minor


def test_an_ignored_module_deep_in_plain_folders_is_named(tmp_path):
    files = {"plugin.py": "import lib.x.y", "lib/x/y.py": "", ".gitignore": "lib/"}
    assert "import-ignored" in str(scanned(tmp_path, files)[1])


def test_the_standard_library_is_that_of_the_chosen_python(tmp_path):
    assert not scanned(tmp_path, {"plugin.py": "import imghdr"}, python="3.12")[1]
    assert scanned(tmp_path, {"plugin.py": "import imghdr"}, python="3.13")[1]


@pytest.mark.skipif(sys.version_info < (3, 15), reason="this Python cannot parse them")
@pytest.mark.parametrize("code", ["lazy import json", "[*a for a in ()]", "{**a for a in ()}"])
def test_syntax_from_3_15_is_noticed(tmp_path, code):
    assert scanned(tmp_path, {"plugin.py": code})[0].minor == 15


def test_a_copied_package_is_read_only_as_far_as_it_is_imported(tmp_path):
    files = {"plugin.py": "import lib.used", "lib/used.py": "import a", "lib/other.py": "import b"}
    scan, _ = scanned(tmp_path, files, copied={"lib/used.py", "lib/other.py"})
    assert [use.module for use in scan.imports] == ["a"]
