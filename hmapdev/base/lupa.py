"""Lua needs lupa and a parser, which are not installed by default where they have no wheels."""

import sys
from importlib.util import find_spec

from hmapdev.base.errors import HmapError

_PACKAGES = ("lupa", "tree-sitter", "tree-sitter-lua")


def require_lupa() -> None:
    if missing := " ".join(name for name in _PACKAGES if not find_spec(name.replace("-", "_"))):
        raise HmapError(
            "Lua plugins need packages that are not installed",
            hint="Install them (with a C compiler, if they have no wheels): "
            f"{sys.executable} -m pip install {missing}",
        )
