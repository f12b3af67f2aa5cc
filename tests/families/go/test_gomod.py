import json
import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from hmapdev.families.go.gomod import GoMod

PIECES = [
    "// replace a.b/sdk => ./commented",
    "replace a.b/sdk => ~/sdk",
    'replace "a.b/sdk" v1.0.0 => "C:\\\\my (old) sdk" // why',
    "replace (\n\ta.b/sdk v0.1.0 => ../x\n\ta.b/sdk2 => ./kept\n)",
    "replace(// none\n)",
    "replace ()",
    "require (\n\ta.b/sdk v1.1.0 // indirect\n)",
    "require a.b/sdk2 v1.0.0",
    "exclude (\n\ta.b/sdk v0.0.1\n)",
]


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), unique=True), st.sampled_from(["1.9", "1.21", "1.23.1"]))
def test_go_reads_the_amended_file_as_meant(tmp_path_factory, pieces, version):
    gomod = GoMod("\n".join(["module demo // mine", f"go {version}", *pieces]))
    gomod.require_go("1.21.0")
    gomod.replace("a.b/sdk", "./新 sdk")
    path = tmp_path_factory.mktemp("gomod") / "go.mod"
    path.write_text(str(gomod), "utf-8")
    read = json.loads(subprocess.check_output(["go", "mod", "edit", "-json", path]))
    assert read["Module"]["Path"] == gomod.module == "demo"
    assert read["Go"] == ("1.23.1" if version == "1.23.1" else "1.21.0")
    assert [item["Path"] for item in read["Require"]].count("a.b/sdk") == 1
    kept = [("a.b/sdk2", "./kept")] * (PIECES[3] in pieces)
    replaced = [(item["Old"]["Path"], item["New"]["Path"]) for item in read["Replace"]]
    assert replaced == [*kept, ("a.b/sdk", "./新 sdk")]
