"""The pages on projects, bundles and publishing, each followed as its reader would."""

import json

import pytest

from tests.docs.reader import Reader
from tests.families.go.fixtures import go_store  # noqa: F401
from tests.support import hmapdev, write_tree

BYTES = r"\d+ B\b"
SWAPPING = """local function order(args)
  local a, b = args.a, args.b
  if a > b then a, b = b, a end
  return { low = a, high = b }
end

sdk.register_tool("sorter_order", { description = "Order two numbers." }, order)
"""


@pytest.fixture
def go(request):
    return request.getfixturevalue("go_store")


def test_upstream_s_go_and_lua_projects_are_moved(tmp_path, go):
    hmapdev("init", "greeter", "--go", cwd=tmp_path, env=go)
    sorter = {"name": "sorter", "version": "1", "entry": "main.lua", "sdk": "1.2.0"}
    upstream_s = {
        "greeter/plugin.json": '{"name": "greeter", "entry": "plugin.bin"}',
        "greeter/z_proc_gen.go": "left over",
        "sorter/plg.json": json.dumps(sorter | {"targets": "lua"}),
        "sorter/main.lua": SWAPPING,
        "sorter/sdk.lua": "error('the mock')",
    }
    write_tree(tmp_path, upstream_s)
    Reader(tmp_path / "greeter", env=go, varying=BYTES).follow("guides/authors/switching.md")
