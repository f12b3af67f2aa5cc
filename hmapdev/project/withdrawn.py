"""Find uses of the services that the kernel's main branch no longer gives to plugins."""

import re
from collections.abc import Mapping
from pathlib import Path

from hmapdev.base.found import File
from hmapdev.project.ignore import is_raw
from hmapdev.project.problems import Report

# For each language, what begins a comment, and a use of graph, text or document memory.
_USES = {
    ".py": ("#", r"\bplugin\.(?:memory|text_memory|documents)\b"),
    ".go": ("//", r"\.(?:Text|Doc)?Memory\(\)"),
    ".lua": ("--", r"\bsdk\.(?:memory|text_memory|doc)\b"),
}
_NOT_ITS_OWN = ("tests/", "vendor/", "skill/", "sdk.lua")


def report_withdrawn(files: Mapping[str, File], report: Report) -> None:
    """Once for each file."""
    for name, file in files.items():
        if Path(name).suffix not in _USES or is_raw(name) or name.startswith(_NOT_ITS_OWN):
            continue
        comment, use = _USES[Path(name).suffix]
        code = Path(file.path).read_text("utf-8", "replace")
        for found in re.finditer(use, code):
            *earlier, line = code[: found.start()].split("\n")
            if comment not in line:
                report.warning(
                    "service-withdrawn",
                    f"{found[0].strip('.')} is unavailable on the kernel's main branch",
                    file=name,
                    line=len(earlier) + 1,
                    hint="Releases 1.2 and 1.3 have it. For both, use the knowledge service, "
                    "settings or your own files.",
                )
                break
