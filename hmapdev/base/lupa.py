"""Lua needs lupa, which is not installed by default where it has no wheel."""

import sys
from importlib.util import find_spec

from hmapdev.base.errors import HmapError


def require_lupa() -> None:
    if not find_spec("lupa"):
        raise HmapError(
            "Lua plugins need the package lupa",
            hint="Install it (with a C compiler, if it has no wheel): "
            f"{sys.executable} -m pip install lupa",
        )
