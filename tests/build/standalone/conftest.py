import hashlib
import io
import json
import tarfile
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from tests.loopback import serving
from tests.support import write_tree

SUBDIRS = ("linux-64", "linux-aarch64", "osx-64", "osx-arm64")
MACH_O = b"\xcf\xfa\xed\xfe"


class Channel:
    """A conda channel of tiny packages, which are laid out as conda-forge's but do not run."""

    def __init__(self, root):
        self.root, self.asked = root, []
        self._listed = {subdir: {} for subdir in (*SUBDIRS, "noarch")}
        self.add("noarch", "tzdata", "2026a", {"share/zoneinfo/Asia/Shanghai": b"TZif"})
        for subdir in SUBDIRS:
            self.add(subdir, "tk", "8.6", {"lib/libtk.so": b""})
            self.add(subdir, "libgcc", "15", {"lib/libgcc_s.so.1": b"gcc"})
            self.add(subdir, "libstdcxx", "15", {"lib/libstdc++.so.6": b"c++"})
            self.add_openssl(subdir, "3.5.0")
            self.add_python(subdir, "3.12.1")

    def add_openssl(self, subdir, version):
        files = {
            "lib/libssl.so.3.1": f"ssl {version} libssl.so.3.1\0libcrypto.so.3\0".encode(),
            "lib/libssl.so.3": "libssl.so.3.1",
            "lib/libcrypto.so.3": b"crypto libhost.so\0",
            "lib/libhost.so": str(self.root / "noarch/repodata.json"),
            "lib/libunused.so": b"",
        }
        self.add(subdir, "openssl", version, files)

    def add_python(self, subdir, version, build="h0_0_cpython", more=()):
        minor = version.rpartition(".")[0]
        standard = ["os.py", "test/test_os.py", "tkinter/ttk.py", "lib-dynload/_tkinter.so"]
        files = {f"lib/python{minor}/{name}": b"libtk.so\0" for name in standard}
        files[f"lib/python{minor}/lib-dynload/_ssl.so"] = b"@rpath/libssl.so.3\0"
        files[f"bin/python{minor}"] = MACH_O + f"{subdir} {version} {build}".encode()
        floor = "__glibc >=2.26,<3.0.a0" if "linux" in subdir else "__osx >=11.0"
        self.add(subdir, "python", version, files, ["openssl", "tk", "tzdata", floor, *more], build)

    def add(self, subdir, name, version, files, depends=(), build="0"):
        """A file whose content is text is a link."""
        about = {"name": name, "version": version, "build": build, "build_number": 0}
        about |= {"subdir": subdir, "depends": list(depends), "license": "MIT"}
        info = {"info/index.json": json.dumps(about).encode(), "info/licenses/LICENSE": b"Free."}
        paths = [
            {"_path": path, "path_type": "softlink" if isinstance(content, str) else "hardlink"}
            for path, content in files.items()
        ]
        info["info/paths.json"] = json.dumps({"paths": paths, "paths_version": 1}).encode()
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:bz2") as archive:
            for path, content in (files | info).items():
                member = tarfile.TarInfo(path)
                if isinstance(content, str):
                    member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        file, data = f"{name}-{version}-{build}.tar.bz2", packed.getvalue()
        self._listed[subdir][file] = about | {"sha256": hashlib.sha256(data).hexdigest()}
        listing = json.dumps({"info": {"subdir": subdir}, "packages": self._listed[subdir]})
        write_tree(self.root / subdir, {file: data, "repodata.json": listing})


@pytest.fixture
def channel(tmp_path, monkeypatch):
    made = Channel(tmp_path / "mirror/conda-forge")

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            made.asked.append(self.path)

        def send_header(self, keyword, value):
            if keyword != "Last-Modified":  # Its whole seconds would hide a test's changes.
                super().send_header(keyword, value)

    with serving(partial(Handler, directory=tmp_path / "mirror")) as server:
        server.socket.listen(64)  # A connection that finds the queue full waits for a second.
        monkeypatch.setenv("HMAPDEV_CONDA_CHANNEL", f"{server.origin}/conda-forge/")
        monkeypatch.setenv("HMAPDEV_CACHE_DIR", str(tmp_path / "cache"))
        yield made
