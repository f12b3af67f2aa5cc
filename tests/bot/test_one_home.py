"""One home, with a plugin of each family."""

import pytest

from hmapdev.testing import Harness
from tests.bot.families import FAMILIES, plugin_of
from tests.families.go.fixtures import go_store  # noqa: F401
from tests.support import hmapdev


def test_a_plugin_of_each_family_answers(tmp_path, go_store):  # noqa: F811
    pytest.importorskip("lupa")
    for language in ("go", "lua"):
        hmapdev("init", f"in_{language}", f"--{language}", cwd=tmp_path, env=go_store)
    hmapdev("build", tmp_path / "in_go", "--target", "native", "--outdir", tmp_path, env=go_store)
    chat_plugins = {f"my_{family}": plugin_of(family, f"my_{family}") for family in FAMILIES}
    plugins = *chat_plugins.values(), tmp_path / "in_lua", *tmp_path.glob("*.hmap")
    triggers = {name: {"sign": name} for name in chat_plugins}
    with Harness(*plugins, config={"commands": triggers}) as home:
        for name in chat_plugins:
            assert home.say(f"/{name}", group=5) == [name]
        for name in ("in_go", "in_lua"):
            assert "小青" in str(home.call(f"{name}_hello", name="小青"))
