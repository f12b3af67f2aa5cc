"""Start a bundled plugin, or a child interpreter that has the bundle's packages.

    launch.py MODULE          runs `MODULE.main()`
    launch.py --python ...    behaves as `python ...`

Python never caches the script that it is given, so this file cannot go stale. Its syntax is
kept old enough for a Python that is too old to say so.
"""

import json
import marshal
import os
import site
import sys
import time
from importlib import import_module, machinery, util
from types import CodeType

HERE = os.path.dirname(os.path.abspath(__file__))
PRIVATE = os.path.dirname(HERE)
# The runtime's Lua adapter runs from hmapdev's own folder, which holds no plugin.
IS_BUNDLED = os.path.basename(PRIVATE) == ".hmap"
NEWEST_MINOR = 20
CHECKSUM_SIZE = 8
# Where Debian, Fedora, openSUSE and macOS keep their certificates.
CERTIFICATES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)


class ContentCachedLoader(machinery.SourceFileLoader):
    """Finds bytecode by the source's hash. Python's own check misses a quick edit."""

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        flavour = f"{sys.implementation.cache_tag}.opt-{sys.flags.optimize}"
        # Not a constant: a warm parent's loaders go on serving its children, each with its own.
        folder = os.environ.get("HOMEAGENT_BYTECODE_DIR") or os.path.join(PRIVATE, "__pycache__")
        cached = os.path.join(folder, f"{util.source_hash(source).hex()}-{len(source)}.{flavour}")
        try:
            stored = self.get_data(cached)
        except OSError:
            stored = b""
        checksum, body = stored[:CHECKSUM_SIZE], stored[CHECKSUM_SIZE:]
        if util.source_hash(body) == checksum:
            return relocated(marshal.loads(body), self.path)
        code = self.source_to_code(source, self.path)
        body = marshal.dumps(code)
        # This write is atomic, and does nothing where the folder is read-only.
        self.set_data(cached, util.source_hash(body) + body)
        return relocated(code, self.path)


class BundleFinder(machinery.FileFinder):
    # A mark, since a warm parent's copy of this class is not its child's.
    is_for_bundles = True


def relocated(code: CodeType, path: str) -> CodeType:
    """Make tracebacks name this copy of the source, not the one that was first compiled."""
    import _imp

    # An editor's debugger knows only the author's own copy.
    installed = os.environ.get("HOMEAGENT_CODE_DIR")
    if installed and path.startswith(installed + os.sep) and not path.startswith(PRIVATE + os.sep):
        path = os.environ["HOMEAGENT_SOURCE_DIR"] + path[len(installed) :]
    _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
    return code


def use_loader_under(folders: "list[str]") -> None:
    prefixes = tuple(folder + os.sep for folder in folders)
    # Where a package's file differs between Pythons, NAME.cpython-312.py stands in for NAME.py.
    sources = [f".{sys.implementation.cache_tag}.py", *machinery.SOURCE_SUFFIXES]

    def finder(folder: str) -> machinery.FileFinder:
        if not (folder + os.sep).startswith(prefixes) or not os.path.isdir(folder):
            raise ImportError(folder)
        return BundleFinder(
            folder,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (ContentCachedLoader, sources),
            (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
        )

    sys.path_hooks.insert(0, finder)
    # Entries made before the hook existed would bypass it.
    for folder, found in list(sys.path_importer_cache.items()):
        if not hasattr(found, "is_for_bundles") and (folder + os.sep).startswith(prefixes):
            del sys.path_importer_cache[folder]


def library_folders(parent: str = PRIVATE) -> "list[str]":
    """Those that hold packages for this platform and this Python."""
    system = os.uname()
    arch = {"x86_64": "amd64", "aarch64": "arm64"}.get(system.machine, system.machine)
    platform, python = f"-{system.sysname.lower()}-{arch}", f"-cp3{sys.version_info[1]}"
    folders = [f"{parent}/lib{ending}" for ending in (platform + python, platform, python, "")]
    return [os.path.realpath(folder) for folder in folders if os.path.isdir(folder)]


def use_host_data() -> None:
    """A Python that a bundle carries would look for these in the folder where it was compiled.

    The host's are kept up to date, so the bundle's own come last.
    """
    if not os.path.isfile(os.path.join(sys.prefix, "licenses/standalone.txt")):
        return
    own = os.path.join(sys.prefix, "ssl/cacert.pem")
    os.environ.setdefault("SSL_CERT_FILE", next(filter(os.path.isfile, CERTIFICATES), own))
    os.environ.setdefault("SSL_CERT_DIR", "/etc/ssl/certs")
    zones = ["/usr/share/zoneinfo", os.path.join(sys.prefix, "share/zoneinfo")]
    os.environ.setdefault("PYTHONTZPATH", os.pathsep.join(zones))


def restore_execute_bits() -> None:
    """An unpacker may keep only that of plugin.bin."""
    if os.access(os.path.join(PRIVATE, "bin/python"), os.X_OK):
        return
    from contextlib import suppress

    with suppress(OSError), open(os.path.join(PRIVATE, "files.json"), encoding="utf-8") as file:
        for name in json.load(file)["executables"]:
            with suppress(OSError):
                os.chmod(os.path.join(os.path.dirname(PRIVATE), name), 0o755)


def enter_bundle() -> None:
    """Make this interpreter what a virtual environment of the bundle's packages would be."""
    sdk, libraries = os.path.realpath(HERE), library_folders()
    use_loader_under([os.path.dirname(PRIVATE), sdk, *libraries] if IS_BUNDLED else [sdk])
    if sdk not in sys.path:
        sys.path.append(sdk)
    if not IS_BUNDLED:
        return
    use_host_data()
    restore_execute_bits()
    scripts = os.path.join(PRIVATE, "bin")
    if os.path.dirname(sys.executable) != scripts:
        os.environ["HOMEAGENT_PYTHON"] = sys.executable
        sys.executable = os.path.join(scripts, "python")
    programs = [scripts, *filter(os.path.isdir, (f"{folder}/bin" for folder in libraries))]
    others = [folder for folder in os.get_exec_path() if folder not in programs]
    os.environ["PATH"] = os.pathsep.join(programs + others)
    site.setquit()
    site.sethelper()
    # A .pth file may import from any of the folders, so all are on the path before one runs.
    sys.path += [folder for folder in libraries if folder not in sys.path]
    for folder in libraries:
        site.addsitedir(folder)


def require_fit_host() -> None:
    with open(os.path.join(PRIVATE, "launch.json"), encoding="utf-8") as file:
        needs = json.load(file)
    if needs["python"]:
        switch_python(needs["python"])
    require_system(needs["glibc"], needs["macos"])


def require_system(glibc: str, macos: str) -> None:
    if sys.platform == "linux" and glibc:
        try:
            found = str(os.confstr("CS_GNU_LIBC_VERSION")).split()[1]
        except (OSError, ValueError, IndexError):
            sys.exit(
                f"This plugin's packages need glibc {glibc} or later, and this system has "
                "another C library, such as Alpine's musl. Run it on Debian, Ubuntu or the like."
            )
        require_version("glibc", glibc, found)
    elif sys.platform == "darwin" and macos:
        import platform

        found = platform.mac_ver()[0]
        # A Python that was built for macOS 10 is told 10.16 by every later one.
        if found not in ("", "10.16"):
            require_version("macOS", macos, found)


def require_version(system: str, needed: str, found: str) -> None:
    if tuple(map(int, found.split(".")[:2])) < tuple(map(int, needed.split("."))):
        sys.exit(f"This plugin needs {system} {needed} or later, and this is {found}.")


def switch_python(versions: "list[str]") -> None:
    """Return if this interpreter will do; otherwise become one that will, or fail."""
    minors = []
    for version in versions:
        minor = int(version[2:].rstrip("+"))
        minors += list(range(minor, NEWEST_MINOR + 1)) if version.endswith("+") else [minor]
    if sys.version_info[1] in minors:
        return
    import subprocess

    isolation = ["-I", "-S", "-X", "utf8"]
    for minor in minors:
        # A version manager leaves programs of this name that only fail, or run another Python.
        probe = ["-c", f"import sys; sys.exit(sys.version_info[:2] != (3, {minor}))"]
        for folder in os.get_exec_path():
            command = [os.path.join(folder, f"python3.{minor}"), *isolation]
            quiet = subprocess.DEVNULL
            if os.access(command[0], os.X_OK) and not subprocess.call(
                command + probe, stdin=quiet, stdout=quiet, stderr=quiet
            ):
                os.execv(command[0], command + sys.argv)
    sys.exit(
        f"This plugin needs Python {' or '.join(versions)}, but {sys.executable} is "
        f"3.{sys.version_info[1]} and there is no working python3.{minors[0]} on PATH. "
        "A bundle that is built with --standalone carries its own Python."
    )


def launch(module: str, *arguments: str) -> None:
    time.tzset()  # A warm parent may have had another TZ.
    if IS_BUNDLED:
        require_fit_host()
    if module == "--python":
        if not sys.flags.isolated and not getattr(sys.flags, "safe_path", False):
            del sys.path[0]  # This script's folder, which `enter_bundle` puts in its place.
        enter_bundle()
        import_module("launching.child").run(os.path.abspath(__file__), arguments)
    else:
        # These would show the host's packages to a child interpreter.
        for variable in ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV"):
            os.environ.pop(variable, None)
        enter_bundle()
        if "HOMEAGENT_PDB" in os.environ:
            import_module("launching.debugging").prepare()
        import_module(module).main()


if __name__ == "__main__":
    launch(*sys.argv[1:])
