"""Import the author's folder as MaiBot does: as a package, with the folder off `sys.path`."""

import sys
from importlib import util
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from homeagent_maibot.host import Outline


def load(outline: Outline, folder: Path) -> Any:
    """Run plugin.py afresh."""
    packages = (outline.package, *outline.aliases)
    # Reading every module's name would cost a forked plugin its own copy of many pages.
    if any(package in sys.modules for package in packages):
        for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
            del sys.modules[name]
    for alias in outline.aliases:
        # Without its __init__.py, which in most plugins only imports plugin.py again.
        spec = ModuleSpec(alias, None, is_package=True)
        spec.submodule_search_locations = [str(folder)]
        sys.modules[alias] = util.module_from_spec(spec)
    path = str(folder / "plugin.py")
    # The launcher's kind of loader, which is never fooled by stale bytecode.
    loader_class: Any = type(__spec__.loader)
    loader = loader_class(outline.package, path)
    own: Any = util.spec_from_file_location(
        outline.package, path, loader=loader, submodule_search_locations=[str(folder)]
    )
    sys.modules[outline.package] = module = util.module_from_spec(own)
    loader.exec_module(module)
    return module
