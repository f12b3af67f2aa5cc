"""Check the Python code in a finished bundle."""

import re

from hmapdev.build.audit import UnpackedBundle
from hmapdev.build.python import DECLARE_IT, SDK_FOLDER, PythonBuilder
from hmapdev.bundle.manifest import BINARY
from hmapdev.project.imports import report_missing, scan_code, top_modules
from hmapdev.project.problems import Report

_ON_THE_PATH = re.compile(r"\.hmap/(?:sdk|lib|lib-\w+-\w+)/(.+)")
_LAUNCH = re.compile(rb'/launch\.py" ([\w.]+)(?: (3\.\d+))?')


def check_code(unpacked: UnpackedBundle, report: Report) -> None:
    bundle, root, files = unpacked
    is_python = BINARY in files and f"{SDK_FOLDER}/launch.py" in bundle.members
    if is_python and (launch := _LAUNCH.search(bundle.read(BINARY))):
        python = launch[2].decode() if launch[2] else None
        # An adapter decides what its plugins can import, so only their syntax is judged here.
        is_plain = launch[1].decode() == PythonBuilder.module
        entry = PythonBuilder.entry_file if is_plain else BINARY
        scan = scan_code(root, files, report, entry=entry, python=python)
        if is_plain:
            libraries = filter(None, map(_ON_THE_PATH.fullmatch, bundle.members))
            provided = top_modules(found[1] for found in libraries)
            report_missing(scan, provided, report, lambda _: DECLARE_IT)
