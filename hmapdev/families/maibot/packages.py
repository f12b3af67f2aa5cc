"""The Python packages in _manifest.json, as a list that `add` and `remove` can edit."""

import re

from hmapdev.build.dependencies.lists import JsonList
from hmapdev.build.dependencies.requirements import flaw_in
from hmapdev.families.maibot.model import FILE

_NAME_AND_VERSIONS = re.compile(r"([\w.-]+)\s*([<>=!~][^;@]*)?")


class ManifestPackages(JsonList):
    file = FILE
    is_the_hosts = True

    def can_hold(self, requirement: str) -> bool:
        """The manifest has no place for extras, markers or addresses."""
        return _NAME_AND_VERSIONS.fullmatch(requirement) is not None

    def to_item(self, requirement: str) -> object:
        name, versions = _NAME_AND_VERSIONS.findall(requirement)[0]
        return {"type": "python_package", "name": name, "version_spec": versions or ">=0"}

    def to_requirement(self, item: object) -> str:
        match item:
            case {"type": "python_package", "name": str(name), "version_spec": str(versions)}:
                # A wrong one is reported with the rest of the manifest.
                text = f"{name.strip()} {versions.strip()}"
                return "" if flaw_in(text) else name.strip() + versions.strip()
        return ""
