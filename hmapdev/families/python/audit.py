"""Check the Python code in a finished bundle."""

import re

from hmapdev.base.pythons import minors_in
from hmapdev.build.audit import UnpackedBundle
from hmapdev.build.python import PythonBuilder, how_to_declare
from hmapdev.bundle.manifest import BINARY
from hmapdev.project.imports import report_missing, scan_code, top_modules
from hmapdev.project.problems import Report

_ON_THE_PATH = re.compile(r"\.hmap/(?:sdk|lib[\w-]*)/(.+)")


def check_code(unpacked: UnpackedBundle, report: Report) -> None:
    bundle, root, files = unpacked
    if launch := bundle.launch:
        python = launch.interpreter or f"3.{min(minors_in(launch.needs.python))}"
        # An adapter decides what its plugins can import, so only their syntax is judged here.
        is_plain = launch.module == PythonBuilder.module
        entry = PythonBuilder.entry_file if is_plain else BINARY
        scan = scan_code(root, files, report, entries=[entry], python=python)
        if is_plain:
            names = [found[1] for found in map(_ON_THE_PATH.fullmatch, bundle.members) if found]
            has_pth = any(name.endswith(".pth") and "/" not in name for name in names)
            report_missing(scan, top_modules(names), report, how_to_declare, sure=not has_pth)
