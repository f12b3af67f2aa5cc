"""Real Go, offline, with the stand-in SDKs installed."""

import shutil

import pytest

from tests.families.go.standins import STAND_IN, write_stand_in
from tests.support import hmapdev, write_tree

OFFLINE = {"GOPROXY": "off", "GOTOOLCHAIN": "local", "GOFLAGS": ""}
# A first run compiles Go's library twice. It needs no debug tables, and has memory to spare.
THRIFTY = {"GOFLAGS": "-gcflags=all=-dwarf=false -ldflags=-w", "GOGC": "400"}


@pytest.fixture(scope="session")
def go_store(tmp_path_factory):
    """The environment in which Go projects build. 1.2.0 is active, and 1.4.0 is main's."""
    if not shutil.which("go"):
        pytest.skip("go is not on PATH")
    root = tmp_path_factory.mktemp("go 商店")
    env = OFFLINE | THRIFTY | {"GOPATH": f"{root}/go"}
    env |= {"HOMEAGENT_SDK_DIR": f"{root}/sdk", "HMAPDEV_CACHE_DIR": f"{root}/cache"}
    # Go would otherwise count its runs in the user's own folder.
    env["XDG_CONFIG_HOME"] = str(write_tree(root / "config", {"go/telemetry/mode": "off"}))
    write_stand_in("main", root / "sdk/v1.4.0")
    hmapdev("sdk", "install", "--from", STAND_IN, env=env)
    return env


@pytest.fixture(autouse=True)
def with_go(go_store, monkeypatch):
    for name, value in go_store.items():
        monkeypatch.setenv(name, value)
