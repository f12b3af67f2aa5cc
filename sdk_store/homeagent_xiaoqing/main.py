"""Load the plugin in a bundle's `plugins/` folder, with `core` importable."""

import json
import os
import sys
from importlib import import_module, util
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from homeagent import Plugin
from homeagent.main import bundle_root, fork_workers
from homeagent.server import serve
from homeagent_xiaoqing.entry_points import EntryPoints
from homeagent_xiaoqing.host import XiaoQingHost
from homeagent_xiaoqing.outline import outline_of
from homeagent_xiaoqing.tools import offer_tools


class _CoreImporter:
    """Makes `core.X` a second name of `homeagent_xiaoqing.core.X`, so that classes exist once."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        is_ours = name.partition(".")[0] == "core" and util.find_spec(f"{__package__}.{name}")
        return ModuleSpec(name, cast(Any, self)) if is_ours else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(f"{__package__}.{module.__name__}")


def _load() -> Plugin:
    root = Path(bundle_root())
    sys.meta_path.insert(0, _CoreImporter())
    # The folder stays off `sys.path`, where a plugin's time.py would hide Python's.
    sys.modules["plugins"] = package = ModuleType("plugins")
    package.__path__ = [str(root / "plugins")]
    # The bundle's `python` gives these to workers, such as joblib's, that are not forked.
    mounts = {"plugins": str(root / "plugins"), "core": str(Path(__file__).with_name("core"))}
    os.environ["HOMEAGENT_MOUNTS"] = json.dumps(mounts)
    outline = outline_of(root)
    host = XiaoQingHost(outline, root / "plugins" / outline["name"])
    offer_tools(host, EntryPoints(host, import_module(outline["module"])))
    return host.plugin


def main() -> None:
    fork_workers()
    serve(_load)
