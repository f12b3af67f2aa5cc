"""Which of the owner's package indexes a build from source may use."""

import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.bundle.source import Order, Source
from hmapdev.workbench.confined_build import build_confined
from tests.build.dependencies.wheels import write_wheel
from tests.plugins import project
from tests.support import write_tree

# A file's text or a variable's value. PRIVATE is an index's address, and LOGGED_IN has its login.
WAYS = {
    "pip": {"PIP_EXTRA_INDEX_URL": "LOGGED_IN"},
    "netrc": {"UV_EXTRA_INDEX_URL": "PRIVATE", "NETRC": "machine localhost login me password pw"},
    "named": {
        "UV_INDEX": "our-own=PRIVATE",
        "UV_INDEX_OUR_OWN_USERNAME": "me",
        "UV_INDEX_OUR_OWN_PASSWORD": "pw",
    },
    "links": {"UV_FIND_LINKS": "LOGGED_IN/ours/"},
    "uv.toml": {"UV_CONFIG_FILE": '[[index]]\nurl = "LOGGED_IN"'},
}


class Private(SimpleHTTPRequestHandler):
    def send_head(self):
        return super().send_head() if self.headers["Authorization"] else self.send_error(401)


@pytest.mark.parametrize("way", WAYS)
def test_a_registrys_plugin_gets_no_private_package(tmp_path, web_server, monkeypatch, way):
    write_wheel(tmp_path / "public/theirs", "theirs", "1.0")
    write_wheel(tmp_path / "private/ours", "ours", "1.0")
    public = web_server(partial(SimpleHTTPRequestHandler, directory=tmp_path / "public"))
    private = web_server(partial(Private, directory=tmp_path / "private"))
    private = private.replace("127.0.0.1", "localhost")
    monkeypatch.setenv("UV_DEFAULT_INDEX", public)
    for name, text in WAYS[way].items():
        text = text.replace("PRIVATE", private)
        text = text.replace("LOGGED_IN", private.replace("//", "//me:pw@"))
        is_file = name in ("NETRC", "UV_CONFIG_FILE")
        monkeypatch.setenv(
            name, str(write_tree(tmp_path, {name: text}) / name) if is_file else text
        )

    def packages(package, registry):
        root = tmp_path / f"{package}-{bool(registry)}"
        folder = project(root, "demo", "", dependencies=[package])
        source = Source(address=root.as_uri(), index=registry)
        python = "{}.{}".format(*sys.version_info)
        return build_confined(Order(str(folder), "linux/amd64", python, source), root).packages

    assert packages("ours", registry="") == ["ours"]
    assert packages("theirs", registry="plugins.json") == ["theirs"]
    with pytest.raises(HmapError, match="ours"):
        packages("ours", registry="plugins.json")
