"""Start a bundled plugin: `launch.py MODULE [3.X | 3.X+]` runs `MODULE.main()`.

Python never caches the script that it is given, so this file cannot go stale. Its syntax is
kept old enough for a Python that is too old to say so.
"""

import marshal
import os
import sys
from importlib import import_module, machinery, util
from types import CodeType

SDK = os.path.dirname(os.path.abspath(__file__))
PRIVATE = os.path.dirname(SDK)
# The runtime's Lua adapter runs from hmapdev's own folder, which holds no plugin.
ROOT = os.path.dirname(PRIVATE) if os.path.basename(PRIVATE) == ".hmap" else SDK
BYTECODE = os.environ.get("HOMEAGENT_BYTECODE_DIR") or os.path.join(PRIVATE, "__pycache__")
OLDEST_MINOR = 10


class ContentCachedLoader(machinery.SourceFileLoader):
    """Finds bytecode by the source's hash. Python's own check misses a quick edit."""

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        key = f"{util.source_hash(source).hex()}-{len(source)}.{sys.implementation.cache_tag}"
        cached = os.path.join(BYTECODE, key)
        try:
            return relocated(marshal.loads(self.get_data(cached)), self.path)
        except (OSError, EOFError, ValueError, TypeError):
            code = self.source_to_code(source, self.path)
            # This write is atomic, and does nothing where the folder is read-only.
            self.set_data(cached, marshal.dumps(code))
            return code


def relocated(code: CodeType, path: str) -> CodeType:
    """Make tracebacks name this copy of the source, not the one that was first compiled."""
    import _imp

    _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
    return code


def find_in_bundle(folder: str) -> machinery.FileFinder:
    if not (folder + os.sep).startswith(ROOT + os.sep) or not os.path.isdir(folder):
        raise ImportError(folder)
    return machinery.FileFinder(
        folder,
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (ContentCachedLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )


def switch_python(needed: str) -> None:
    """Return if this interpreter will do; otherwise become one that will, or fail."""
    minor, or_later = int(needed.rstrip("+").split(".")[1]), needed.endswith("+")
    running = sys.version_info[1]
    if running == minor or (or_later and running > minor):
        return
    if "HOMEAGENT_SWITCHED" not in os.environ:
        import shutil

        for candidate in range(minor, minor + (10 if or_later else 1)):
            python = shutil.which(f"python3.{candidate}")
            if python:
                isolation = ["-I", "-S", "-X", "utf8"]
                environment = dict(os.environ, HOMEAGENT_SWITCHED="1")
                os.execve(python, [python, *isolation, *sys.argv], environment)
    sys.exit(
        f"This plugin needs Python {needed}, but {sys.executable} is 3.{running} "
        f"and there is no python3.{minor} on PATH."
    )


def launch(module: str, python: str = f"3.{OLDEST_MINOR}+") -> None:
    switch_python(python)
    os.environ.pop("HOMEAGENT_SWITCHED", None)
    system = os.uname()
    arch = {"x86_64": "amd64", "aarch64": "arm64"}.get(system.machine, system.machine)
    libraries = [f"{PRIVATE}/lib-{system.sysname.lower()}-{arch}", f"{PRIVATE}/lib"]
    sys.path += [SDK, *filter(os.path.isdir, libraries)]
    sys.path_hooks.insert(0, find_in_bundle)
    # Entries made before the hook existed would bypass it.
    sys.path_importer_cache.pop(SDK, None)
    import_module(module).main()


if __name__ == "__main__":
    launch(*sys.argv[1:])
