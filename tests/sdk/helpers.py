"""SDK repositories for tests."""

import io
import tarfile

PYTHON_PART = {"sdk/python/launch.py": "", "sdk/python/homeagent/__init__.py": ""}


def go_sdk(version="1.2.0"):
    meta = f'package meta\n\nvar (\n\tCoreVersion = "9.9.9"\n\tVersion = "{version}"\n)\n'
    return {"go.mod": "module example.com/sdk\n", "sdk/plugin.go": "", "meta/meta.go": meta}


def tarball(files, top="homeagent-sdk-v1.2.0/"):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, text in files.items():
            info = tarfile.TarInfo(top + name)
            info.size = len(text)
            archive.addfile(info, io.BytesIO(text.encode()))
    return data.getvalue()


def snapshot(folder):
    paths = folder.rglob("*")
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in paths}
