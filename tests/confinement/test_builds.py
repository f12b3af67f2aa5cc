import os

import pytest

from hmapdev.confinement.spawning import is_guarded
from tests.build.dependencies.wheels import source_of, write_sdist, write_wheel
from tests.plugins import project
from tests.support import PATIENCE, git, hmapdev, write_tree

pytestmark = pytest.mark.skipif(not is_guarded(), reason="needs Landlock and seccomp")

# It fails the build if it gets at anything, or lacks what a build needs.
PRYING = """
import os, sys, tempfile, needed
def get_requires_for_build_wheel(*_, **__):
    return ["asked_for"]
if len(sys.argv) == 1:
    import asked_for
assert "MODEL_KEY" not in os.environ
for place in (".", tempfile.gettempdir(), os.environ["HOME"]):
    open(f"{place}/made", "w").close()
    os.chmod(f"{place}/made", 0o600)
for attempt in (
    lambda: open(FOLDER + "/notes.txt"),
    lambda: os.chmod(FOLDER + "/notes.txt", 0o666),
    lambda: open(FOLDER + "/uv/planted", "w"),
    lambda: open(sys.prefix + "/planted", "w"),
):
    try:
        attempt()
    except PermissionError:
        continue
    sys.exit("it got through")
"""


@pytest.fixture
def wheels(host, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    folder = write_tree(host.folder, {"notes.txt": "mine"}) / "wheels"
    variables = {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": folder}
    variables |= {"UV_CACHE_DIR": host.folder / "uv", "HMAPDEV_CACHE_DIR": host.folder / "cache"}
    for name, value in (variables | {"MODEL_KEY": "secret", "PYTHONPATH": "."}).items():
        monkeypatch.setenv(name, str(value))
    write_wheel(folder, "asked_for")
    write_sdist(folder, write_wheel(host.folder, "needed"))
    return folder


def prying(host):
    return write_wheel(host.folder, "pure"), f"FOLDER = '{host.folder}'{PRYING}", ["needed"]


def test_an_archives_build_code_gets_only_its_own(host, wheels):
    write_sdist(wheels, *prying(host))
    code = "import pure\n@plugin.tool\ndef version(): return pure.VERSION"
    plugin = project(host.folder, "a", code, dependencies=["pure"])
    done = hmapdev("call", plugin, "a_version")
    assert "1.0" in done.stdout
    assert "can open" not in done.stderr


def test_so_does_that_of_a_repository_and_it_leaves_the_checkout_as_it_was(host, wheels):
    files = {f"inner/{name}": data for name, data in source_of(*prying(host)).items()}
    files["inner/sitecustomize.py"] = f"open('{host.folder}/planted', 'w')"
    repository = write_tree(host.folder / "repository", files)
    for command in (["init"], ["add", "."], ["commit", "-m", "First"]):
        git(repository, *command)
    address = f"pure @ git+file://{repository}#subdirectory=inner"
    hmapdev("check", project(host.folder, "a", "import pure", dependencies=[address]))
    assert list(host.folder.glob("uv/git-*/checkouts/*/*/inner"))
    assert not [*host.folder.rglob("made"), *host.folder.rglob("planted")]


def test_a_build_that_fails_or_is_not_confined_says_so(host, wheels):
    write_sdist(wheels, write_wheel(host.folder, "pure"), f"open('{host.folder}/notes.txt')")
    plugin = project(host.folder, "a", "import pure", dependencies=["pure"])
    done = hmapdev("check", plugin, status=1)
    assert "Permission denied" in done.stdout + done.stderr
    assert "build its wheel and depend on that" in done.stdout + done.stderr
    # Seccomp is what a test can take from the processes below.
    host.pretend(
        "from hmapdev.confinement import seccomp\n"
        "spawning.libc.call('prctl', 38, 1, 0, 0, 0); seccomp._HERE['landlock'] = 444\n"
        "absent = seccomp.compile_filter([seccomp.Case('landlock', seccomp.ABSENT)])\n"
        "seccomp.filter_thread(absent, listen=False)"
    )
    done = hmapdev("check", plugin)
    assert "no Landlock, so a package's build code can open" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("requirement", "why"),
    [("a @ file:///${MODEL_KEY}.whl", "not from an index"), ("pure", "its build needs")],
)
def test_what_a_build_cannot_ask_for(host, wheels, requirement, why):
    write_sdist(wheels, write_wheel(host.folder, "pure"), "", [requirement])
    plugin = project(host.folder, "a", "import pure", dependencies=["pure"])
    done = hmapdev("check", plugin, status=1, timeout=PATIENCE)
    assert why in " ".join((done.stdout + done.stderr).split())
