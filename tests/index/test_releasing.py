"""From `init`, through the generated workflow and a web server, to a running plugin."""

import json
import os
import shutil
import subprocess
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import pytest
import yaml

from hmapdev.build.dependencies import lock
from tests.bundle.helpers import manifest, write_bundle
from tests.kernel_manager import plugin_manager
from tests.plugins import Service
from tests.support import HMAPDEV, git, hmapdev

CODE = '''
from homeagent import Plugin

plugin = Plugin()
greeting = plugin.setting("greeting", "Hello")


@plugin.tool
async def hello() -> str:
    """Greet."""
    return f"{await greeting.get()} from VERSION"
'''


class Author:
    """Releases by running the workflow's own steps against a repository on this machine."""

    def __init__(self, root):
        self.root, self.project, self.site = root, root / "greeter", root / "site"
        hmapdev("init", "greeter", cwd=root)
        hmapdev("keygen", root / "key")
        git(root, "init", "--bare", "origin.git")

    def release(self, version, tag=None):
        document = json.loads((self.project / "plg.json").read_bytes())
        document |= {"version": version, "name_zh": "问候"}
        (self.project / "plg.json").write_text(json.dumps(document))
        (self.project / "plugin.py").write_text(CODE.replace("VERSION", version))
        runner = self.root / f"runner-{tag or version}"
        hmapdev("build", self.project, "--target", "all", "--outdir", runner / "dist")
        git(runner, "clone", self.root / "origin.git", "checkout")
        workflow = yaml.safe_load((self.project / ".github/workflows/build.yml").read_bytes())
        steps = workflow["jobs"]["release"]["steps"]
        script = "\n".join(step["run"] for step in steps if step.get("name") in ("Sign", "Publish"))
        variables = {
            "PATH": f"{Path(HMAPDEV).parent}:{os.environ['PATH']}",
            "RUNNER_TEMP": str(runner),
            "GITHUB_REF_NAME": tag or f"v{version}",
            "HMAPDEV_SIGNING_KEY": (self.root / "key").read_text(),
        }
        command, env = ["bash", "-ec", script], os.environ | variables
        done = subprocess.run(command, cwd=runner / "checkout", env=env, capture_output=True)
        self.site.mkdir(exist_ok=True)
        git(self.root / "origin.git", "--work-tree", self.site, "checkout", "gh-pages", ".")
        return done


@pytest.fixture
def author(tmp_path):
    return Author(tmp_path)


@pytest.fixture
def url(author, web_server):
    return web_server(partial(SimpleHTTPRequestHandler, directory=author.site))


def test_two_signed_releases_are_installed_configured_upgraded_and_rolled_back(
    author, url, tmp_path
):
    user = partial(hmapdev, env={"HMAPDEV_HOME": str(home := tmp_path / "home")})
    assert author.release("1.0.0").returncode == 0
    with Service(home, "--trust", tmp_path / "key.pub") as service:
        user("index", "add", url)
        assert "greeter" in user("search", "问候").stdout
        assert user("install", "greeter").stdout == "installed greeter 1.0.0\n"
        user("plugins", "config", "greeter", "greeting=你好")
        assert service.call("greeter_hello") == {"content": "你好 from 1.0.0"}

        assert b"the tag is v2.0.0" in author.release("1.1.0", tag="v2.0.0").stderr
        assert "Nothing is newer" in user("plugins", "upgrade").stderr
        assert author.release("1.1.0").returncode == 0
        assert user("plugins", "upgrade", "--dry-run").stdout == "greeter 1.0.0 -> 1.1.0\n"
        assert service.call("greeter_hello") == {"content": "你好 from 1.0.0"}
        assert user("plugins", "upgrade").stdout == "upgraded greeter 1.1.0\n"
        assert service.call("greeter_hello") == {"content": "你好 from 1.1.0"}
        assert "问候" in user("plugins", "list").stdout

        user("plugins", "rollback", "greeter")
        assert service.call("greeter_hello") == {"content": "你好 from 1.0.0"}


def test_a_slip_in_signing_does_not_use_up_the_version(tmp_path):
    def publish(version, key, *options, status=0):
        files = {"plugin.json": manifest(name="top", version=version)}
        bundle = write_bundle(tmp_path / "top.hmap", files)
        if key:
            hmapdev("sign", bundle, "--key", tmp_path / key)
        return hmapdev("publish", bundle, "--to", tmp_path / "site", *options, status=status)

    for key in ("old", "new"):
        hmapdev("keygen", tmp_path / key)
    publish("0.9", None)
    publish("1.0", "old")
    assert "this bundle is not signed" in publish("1.1", None, status=1).stderr
    assert "top 1.0 was signed by the key" in publish("1.1", "new", status=1).stderr
    assert "published top 1.1" in publish("1.1", "old").stdout
    publish("2.0", "new", "--accept-signer")
    publish("2.1", "new")
    publish("1.2", "old")


def test_a_kernel_gets_checked_bundles_from_an_index(tmp_path, web_server):
    url = web_server(partial(SimpleHTTPRequestHandler, directory=tmp_path / "site"))
    kernel = web_server(plugin_manager(installed := {}))
    user = partial(hmapdev, env={"HMAPDEV_HOME": str(tmp_path / "home")})

    def made(name, version, **requires):
        files = {"plugin.json": manifest(name=name, version=version, requires=requires)}
        return write_bundle(tmp_path / f"{name}-{version}.hmap", files)

    top, newer = (made("top", version, base="") for version in ("1.0.0", "2.0.0"))
    hmapdev("keygen", tmp_path / "key")
    hmapdev("sign", top, "--key", tmp_path / "key")
    hmapdev("publish", top, made("base", "1.0.0"), "--to", tmp_path / "site")
    install = partial(user, "install", "top==1.0.0", "--index", url, "--to", kernel)
    assert "base 1.0.0, which is unsigned" in install(status=1).stderr
    assert not installed
    done = install("--accept-signer")
    assert done.stdout == "installed base 1.0.0\ninstalled top 1.0.0\n"
    assert installed["top"] == top.read_bytes()

    hmapdev("publish", newer, "--accept-signer", "--to", tmp_path / "site")
    assert "top is pinned at 1.0.0" in user("plugins", "upgrade", "--to", kernel).stderr
    assert "is not signed" in user("plugins", "upgrade", "top", "--to", kernel, status=1).stderr
    done = user("plugins", "upgrade", "top", "--accept-signer", "--to", kernel)
    assert done.stdout == "upgraded top 2.0.0\n"
    assert installed["top"] == newer.read_bytes()


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq, as GitHub's runners have")
def test_the_workflow_sets_up_each_python_of_the_lock(author):
    workflow = yaml.safe_load((author.project / ".github/workflows/build.yml").read_bytes())
    (step,) = (step for step in workflow["jobs"]["build"]["steps"] if step.get("id") == "python")

    def versions():
        (output := author.root / "output").write_text("")
        env = os.environ | {"GITHUB_OUTPUT": str(output)}
        subprocess.run(["bash", "-ec", step["run"]], cwd=author.project, env=env, check=True)
        return output.read_text().split()[1:-1]

    assert versions() == ["3.12"]
    wanted = lock.Wanted(("3.10", "3.13"), ())
    lock.write_lock(author.project, lock.Lock(format=2, wanted=wanted, targets=(), packages=()))
    assert versions() == ["3.10", "3.13"]
    (author.project / "plg.lock").write_text('{"format": 1, "python": "3.11"}')
    assert versions() == ["3.11"]
