import os
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from tests.build.projects import make_project


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    """The only source of packages, set as a user of pip would."""
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    folder = tmp_path / "wheels"
    folder.mkdir()
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    monkeypatch.setenv("HMAPDEV_CACHE_DIR", str(tmp_path / "cache"))
    return folder


@pytest.fixture
def needing(tmp_path):
    def make(*dependencies, **keys):
        return make_project(tmp_path / "demo", dependencies=dependencies, **keys)

    return make


@pytest.fixture
def index(tmp_path, monkeypatch, web_server):
    """Serves `tmp_path`, where a folder of folders of wheels is an index."""
    monkeypatch.delenv("PIP_NO_INDEX")
    return web_server(partial(SimpleHTTPRequestHandler, directory=tmp_path))
