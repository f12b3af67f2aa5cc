import hashlib
import json
import os
import shutil
import subprocess
from http.server import BaseHTTPRequestHandler

import pytest

from hmapdev.base import downloads
from hmapdev.base.errors import HmapError
from hmapdev.sdk import changes, remote, store
from hmapdev.sdk.install import download
from hmapdev.sdk.remote import Remote, Remotes
from tests.loopback import serving
from tests.sdk.helpers import go_sdk, snapshot, tarball
from tests.support import HMAPDEV, eventually, git, hmapdev, write_tree

ARCHIVE = tarball(go_sdk())
DIGEST = hashlib.sha256(ARCHIVE).hexdigest()
PATH = "/owner/homeagent-sdk/-/archive/v1.2.0/homeagent-sdk-v1.2.0.tar.gz"
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


class Handler(BaseHTTPRequestHandler):
    """Gives a path's answers in turn, and repeats the last."""

    def do_GET(self):
        self.server.asked.append(self.path)
        answers = self.server.answers.get(self.path, [404])
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        self.send_response(answer if isinstance(answer, int) else 200)
        body = answer if isinstance(answer, bytes) else ARCHIVE[:50]
        self.send_header("Content-Length", len(ARCHIVE if isinstance(answer, str) else body))
        self.end_headers()
        self.wfile.write(body)
        if answer == "stall":
            self.rfile.read()

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setattr(downloads, "RETRY_DELAYS", (0, 0))
    with serving(Handler) as server:
        server.answers, server.asked = {PATH: [ARCHIVE]}, []
        server.url = f"{server.origin}/owner/homeagent-sdk.git"
        yield server


@pytest.fixture
def repository(tmp_path):
    folder = write_tree(tmp_path / "repository", go_sdk("1.10.0"))
    for command in ("init -b main", "add .", "commit -m start", "tag v1.9.0", "tag v2.0.0-rc1"):
        git(folder, *command.split())
    git(folder, "tag", "-a", "v1.10.0", "-m", "release")
    return folder


def test_the_built_in_version_is_still_downloaded(root, server):
    changes.use("1.2.0")
    with_password = server.url.replace("//", "//user:hunter2@")
    done = hmapdev(
        "sdk", "install", "1.2.0", "--remote", with_password, "--sha256", DIGEST, "--json"
    )
    report = json.loads(done.stdout)
    assert report["languages"] == ["python", "go", "lua"]
    assert (report["origin"], report["sha256"]) == (server.origin + PATH, DIGEST)
    assert (root / "current").read_text() == "v1.2.0"
    assert not download("v1.2.0", Remotes(server.url), DIGEST.upper()).is_new
    with pytest.raises(HmapError, match="not from an archive with that SHA-256"):
        download("v1.2.0", Remotes(server.url), "0" * 64)
    assert server.asked == [PATH]


def test_a_download_leaves_the_active_version(root, server):
    write_tree(root, {"v1.1.0/go.mod": "", "current": "v1.1.0"})
    seen = []
    download("1.2.0", Remotes(server.url), progress=lambda *call: seen.append(call))
    assert store.active().name == "v1.1.0"
    assert seen[-1] == (len(ARCHIVE), len(ARCHIVE))


def test_passing_failures_are_retried(server):
    server.answers[PATH] = [503, "cut", ARCHIVE]
    assert download("1.2.0", Remotes(server.url), DIGEST).is_new


@pytest.mark.parametrize(
    ("answer", "sha256", "reason"),
    [
        (404, None, "HTTP 404"),
        ("cut", None, "complete message body"),
        ("stall", None, "timed out"),
        (b"\n<!DOCTYPE html>Sign in", None, "a web page"),
        (ARCHIVE[:-20], None, "damaged"),
        (tarball(go_sdk() | {"../../../x": ""}), None, "outside"),
        (tarball({"README.md": ""}), None, "not an SDK"),
        (ARCHIVE, "0" * 64, f"has the SHA-256 {DIGEST}"),
    ],
    ids=["missing", "cut", "stall", "page", "short", "escape", "other", "digest"],
)
def test_a_bad_download_leaves_the_store(root, server, monkeypatch, answer, sha256, reason):
    if answer == "stall":
        monkeypatch.setattr(downloads, "TIMEOUT", 0.1)
    before = snapshot(write_tree(root, {"v1.1.0/go.mod": "", "current": "v1.1.0"}))
    server.answers[PATH] = [answer]
    with pytest.raises(HmapError, match=reason) as caught:
        download("1.2.0", Remotes(server.url.replace("//", "//user:hunter2@")), sha256)
    assert "hunter2" not in str(caught.value)
    assert snapshot(root) == before


def test_a_killed_download_is_cleared_by_the_next(root, server):
    server.answers[PATH] = ["stall", ARCHIVE]
    with subprocess.Popen([HMAPDEV, "sdk", "install", "1.2.0", "--remote", server.url]) as process:
        eventually(lambda: server.asked)
        process.kill()
    assert not store.find("1.2.0").installed
    download("1.2.0", Remotes(server.url))
    assert sorted(os.listdir(root)) == ["current", "v1.2.0"]


def test_a_patch_version_points_to_its_release(server):
    with pytest.raises(HmapError, match=r"hmapdev sdk install v1\.2\.0"):
        download("1.2.1", Remotes(server.url))


@pytest.fixture
def upstream(server, monkeypatch):
    """Upstream's two hosts, as paths on the server. Gives the path of the current one's archive."""
    current = "/github.com/owner/hologramagentsdk"
    monkeypatch.setattr(remote, "UPSTREAM", f"{server.origin}{current}.git")
    monkeypatch.setattr(remote, "FORMER_UPSTREAM", server.url)
    server.answers[f"{current}.git/info/refs?service=git-upload-pack"] = [b"0000"]
    server.answers[f"{current}/archive/v1.2.0.tar.gz"] = [ARCHIVE]
    return f"{current}/archive/v1.2.0.tar.gz"


def test_upstream_s_current_host_comes_first(server, upstream):
    sdk, _, warnings = download("1.2.0", Remotes(None))
    assert (sdk.origin()["source"], warnings) == (server.origin + upstream, [])


@pytest.mark.parametrize("is_reachable", [True, False])
def test_the_former_host_serves_when_the_current_one_cannot(server, upstream, is_reachable):
    if is_reachable:
        del server.answers[upstream]
    else:
        server.answers = {PATH: [ARCHIVE]}
    sdk, _, [warning] = download("1.2.0", Remotes(None), DIGEST)
    assert sdk.origin()["source"] == server.origin + PATH
    assert "no longer updates" in warning
    assert (upstream in server.asked) == is_reachable


def test_a_failure_names_both_hosts(server, upstream):
    server.answers = {}
    with pytest.raises(HmapError) as caught:
        download("1.2.0", Remotes(None), DIGEST)
    assert upstream in str(caught.value)
    assert PATH in str(caught.value)


def test_proxy_settings(server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.origin)
    server.answers = {f"http://sdk.invalid{PATH}": [ARCHIVE]}
    remote = server.url.replace(server.origin, "http://sdk.invalid")
    assert download("1.2.0", Remotes(remote), DIGEST).is_new


@needs_git
def test_latest_over_http(server, repository):
    command = ["git", "upload-pack", "--stateless-rpc", "--advertise-refs", repository]
    refs = b"001e# service=git-upload-pack\n0000" + subprocess.check_output(command)
    server.answers["/owner/homeagent-sdk.git/info/refs?service=git-upload-pack"] = [refs, b"<html>"]
    assert hmapdev("sdk", "latest", env={"HMAPDEV_SDK_REMOTE": server.url}).stdout == "v1.10.0\n"
    with pytest.raises(HmapError, match="no release tags"):
        Remote(server.url).latest()


@needs_git
def test_a_git_repository(root, repository):
    mirror = Remotes(str(repository))
    assert len(download("latest", mirror).sdk.origin()["commit"]) == 40
    assert download("main", mirror).sdk.version == "1.10.0"
    assert sorted(os.listdir(root)) == ["current", "main", "v1.10.0"]
    assert not (root / "main/.git").exists()
    with pytest.raises(HmapError, match=r"v3\.0\.0 not found"):
        download("3.0.0", mirror)
    with pytest.raises(HmapError, match="--sha256"):
        download("1.9.0", mirror, DIGEST)


@needs_git
def test_git_is_tried_when_there_is_no_archive(server, repository, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{repository.as_uri()}.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", server.url)
    sdk, _, [warning] = download("1.9.0", Remotes(server.url))
    assert sdk.part("go")
    assert "HTTP 404; cloned with git instead" in warning
