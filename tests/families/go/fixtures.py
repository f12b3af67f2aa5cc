"""Real Go, offline, with the stand-in SDK installed."""

import shutil
from pathlib import Path

import pytest

from tests.support import hmapdev

STAND_IN = Path(__file__).parent / "standin"
MODULE = "gitcode.com/JianFeeeee/homeagent-sdk"
OFFLINE = {"GOPROXY": "off", "GOTOOLCHAIN": "local", "GOFLAGS": ""}


@pytest.fixture(scope="session")
def go_store(tmp_path_factory):
    """The environment in which Go projects build."""
    if not shutil.which("go"):
        pytest.skip("go is not on PATH")
    root = tmp_path_factory.mktemp("go 商店")
    env = OFFLINE | {"HOMEAGENT_SDK_DIR": f"{root}/sdk", "HMAPDEV_CACHE_DIR": f"{root}/cache"}
    hmapdev("sdk", "install", "--from", STAND_IN, env=env)
    return env


@pytest.fixture(autouse=True)
def with_go(go_store, monkeypatch):
    for name, value in go_store.items():
        monkeypatch.setenv(name, value)
