"""Start plugins after those that they require."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from hmapdev.base.documents import parse_json
from hmapdev.bundle.manifest import MANIFEST
from hmapdev.runtime import codec


def requirements(folder: Path) -> dict[str, str]:
    """The `requires` of `plugin.json`: a PEP 440 specifier for each plugin's name."""
    path = folder / MANIFEST
    document = parse_json(path.read_bytes(), path) if path.exists() else {}
    wanted = document.get("requires") if isinstance(document, dict) else None
    return codec.checked(wanted or {}, dict[str, str], f"{path}: requires")


def satisfies(version: str, specifier: str) -> bool:
    from packaging.specifiers import SpecifierSet

    try:
        return SpecifierSet(specifier).contains(version, prereleases=True)
    except ValueError:
        return False


def in_waves(needs: Mapping[str, Mapping[str, str]]) -> tuple[list[list[str]], dict[str, str]]:
    """Groups that can start together, in order, and why each plugin in a cycle cannot start."""
    refused: dict[str, str] = {}
    while True:
        names = needs.keys() - refused.keys()
        sorter = TopologicalSorter({name: needs[name].keys() & names for name in sorted(names)})
        try:
            sorter.prepare()
            break
        except CycleError as error:
            cycle = error.args[1]
            reason = f"plugins require each other: {' -> '.join(reversed(cycle))}"
            refused |= dict.fromkeys(cycle, reason)
    waves = []
    while wave := sorted(sorter.get_ready()):
        waves.append(wave)
        sorter.done(*wave)
    return waves, refused
