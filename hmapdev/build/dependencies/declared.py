"""Where a project's packages come from. Every family and command asks here."""

import os
import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path

from hmapdev.base.errors import HmapError
from hmapdev.base.text import decode_as_saved
from hmapdev.build.dependencies.lists import DependencyList, JsonList, RequirementsFile
from hmapdev.build.dependencies.pyproject import PYPROJECT, read_pyproject
from hmapdev.build.dependencies.requirements import REQUIREMENTS, Listed, flaw_in, logical_lines
from hmapdev.build.dependencies.toml_lists import pyproject_lists
from hmapdev.project.model import Project
from hmapdev.project.packages import package_name

_INCLUDE = re.compile(r"(?:-r|--requirement[= ]|(-c|--constraint[= ])(?!.*://))\s*(.+)")
_EDITABLE = re.compile(r"(?:-e|--editable[= ])\s*")
_INDEX_OPTIONS = ("-i", "--index-url", "--extra-index-url", "--trusted-host", "-f", "--find-links")
_DEVELOPMENT_TOOL = re.compile(
    r"hmapdev|(pytest|flake8|mypy|pylint|tox|sphinx|mkdocs)(-.+)?|types-.+|.+-stubs"
    r"|ruff|black|isort|(based)?pyright|ty|bandit|pre-commit|nox|coverage|debugpy|ipython"
    r"|hypothesis|freezegun|respx|build|twine|uv|poetry|hatch|pdm"
)


class Declared:
    """What a project's lists hold, with the files in `edits` read as those texts.

    The family's `own` lists are taken whole. The usual files of Python projects add the packages
    that those do not name, but for what serves development only. To tell that, `used` gives the
    packages that the plugin is seen to use, and whether it requires each.
    """

    def __init__(
        self,
        project: Project,
        own: Sequence[DependencyList],
        *,
        supplied: Collection[str],
        tools: Collection[str],
        used: Callable[[], Mapping[str, bool]],
        edits: Mapping[str, str],
    ) -> None:
        self.requirements: list[str] = []
        self.folders: dict[str, str] = {}
        """The packages that are built from folders: each one's path from the project."""
        self.constraints: set[str] = set()
        self.omitted: set[str] = set()
        """What those folders ask for in vain, since bundles have it or it is excluded."""
        self._project, self._own, self._used, self._edits = project, own, used, edits
        self._unwanted = {*map(package_name, (*supplied, *project.manifest.exclude_dependencies))}
        self._followed: set[tuple[Path, tuple[str, ...]]] = set()
        self._tools = tools
        self._with_tools: set[DependencyList] = set()
        usual = [*pyproject_lists(self._text(PYPROJECT)), RequirementsFile()]
        usual = [form for form in usual if form.file not in [each.file for each in own]]
        self.names: dict[DependencyList, set[str]] = {form: set() for form in (*own, *usual)}
        """Every list, and the packages in it that ship."""
        taken: list[Listed] = []
        for form, names in self.names.items():
            entries = dict(self._read(form, project.root))
            new = [e for e in entries if form in own or not any(_covers(t, e) for t in taken)]
            if not self._is_for_development(form, new):
                names.update(package_name(entry.name) for entry in entries)
                taken += new
                for entry in new:
                    self._take(entry, entries[entry])
        self.requirements = [r for r in self.requirements if package_name(r) not in self.folders]
        if not any(names for form, names in self.names.items() if form.file == REQUIREMENTS):
            self.constraints.clear()

    @property
    def lists(self) -> list[DependencyList]:
        """In the order in which `add` prefers them."""
        return sorted(self.names, key=lambda form: (not form.is_the_hosts, not self.names[form]))

    def lists_with(self, name: str) -> list[DependencyList]:
        return [form for form, names in self.names.items() if package_name(name) in names]

    def lists_for(self, name: str) -> list[DependencyList]:
        """Those that have the package, or else those from which it would ship."""
        is_tool = self._is_tool(package_name(name))
        in_use = (form for form, names in self.names.items() if names and not is_tool)
        return self.lists_with(name) or [*self._own, *in_use]

    def _text(self, file: str) -> str:
        path = self._project.root / file
        if file in self._edits or not path.is_file():
            return self._edits.get(file, "")
        self._project.require_own(path, file)
        # Only comments can hold anything but ASCII, so their encoding does not matter.
        return decode_as_saved(path.read_bytes(), file, "replace")

    def _read(
        self, form: DependencyList, folder: Path, extras: Sequence[str] = ()
    ) -> Iterator[tuple[Listed, str]]:
        """Each requirement that ships, and its text. A path in it starts from the project."""
        root, report = self._project.root, self._project.report
        file = os.path.relpath(folder / form.file, root)
        if isinstance(form, RequirementsFile):
            lines = self._lines_of(file)
        else:
            lines = ((file, None, each) for each in form.read(self._text(file), folder, extras))
        is_shared = folder == root and form not in self._own
        field = form.key if isinstance(form, JsonList) else ""
        for name, number, text in lines:
            entry = Listed.parse(text)
            is_itself = entry.path and (folder / entry.path).resolve() == folder
            if is_itself or (is_shared and self._is_passed_over(entry, form)):
                continue
            with report.catching("dependency-invalid", file=name, field=field):
                if entry.path:
                    entry = located(entry, folder, root)
                    text = str(entry)
                why, hint = f"{text!r} is not a requirement", flaw_in(text)
                if hint and not is_shared:
                    raise HmapError(why, hint=hint, line=number)
                if entry.name in sys.stdlib_module_names and not field:
                    why = f"{entry.name} is part of Python, so no package of that name is used"
                    hint = "Remove the line."
                if hint:
                    report.warning("dependency-skipped", why, file=name, line=number, hint=hint)
                else:
                    yield entry, text

    def _is_tool(self, name: str) -> bool:
        return name in self._tools or bool(_DEVELOPMENT_TOOL.fullmatch(name))

    def _is_passed_over(self, entry: Listed, form: DependencyList) -> bool:
        name = package_name(entry.name or Path(entry.path).name)
        if self._is_tool(name) and not self._used().get(name):
            self._with_tools.add(form)
            return True
        return name in self._unwanted

    def _is_for_development(self, form: DependencyList, entries: Sequence[Listed]) -> bool:
        """Whether it names development tools, and nothing that the plugin is seen to use."""
        names = [package_name(entry.name) for entry in entries]
        if not names or form not in self._with_tools or self._used().keys() & names:
            return False
        why = f"seems to be for development, so the bundle does not get {', '.join(names)}"
        hint = "If the plugin needs one, run `hmapdev add NAME`."
        self._project.report.warning("dependency-skipped", why, file=form.file, hint=hint)
        return True

    def _lines_of(self, file: str) -> Iterator[tuple[str, int | None, str]]:
        """Those of a requirements file and of the files that it includes, each with its place."""
        files, report = [(file, False)], self._project.report
        for name, constrains in files:
            for numbers, line in logical_lines(self._text(name)):
                if include := _INCLUDE.fullmatch(line):
                    other = os.path.normpath(os.path.join(os.path.dirname(name), include[2]))
                    if not (self._project.root / other).is_file():
                        why = f"{other} is missing"
                        report.error("dependency-invalid", why, file=name, line=numbers.start)
                    elif (included := (other, constrains or bool(include[1]))) not in files:
                        files.append(included)
                elif line.startswith(_INDEX_OPTIONS):
                    why, hint = "an index named here is not used", "Set it in pip.conf or uv.toml."
                    report.warning(
                        "dependency-skipped", why, file=name, line=numbers.start, hint=hint
                    )
                elif constrains:
                    if flaw_in(line) or Listed.parse(line).address:
                        why = "a constraint that is not a name with versions is not used"
                        report.warning("dependency-skipped", why, file=name, line=numbers.start)
                    else:
                        self.constraints.add(line)
                else:
                    editable = _EDITABLE.match(line)
                    yield name, numbers.start, line[editable.end() if editable else 0 :]

    def _take(self, entry: Listed, text: str) -> None:
        root = self._project.root
        place = (root / entry.path).resolve()
        is_folder = entry.path and place.is_dir() and not entry.address.startswith("git+")
        if entry.path and not entry.is_relative and self._project.checkout:
            raise HmapError(f"{entry.path} is outside the project's repository")
        if is_folder or entry.is_relative:
            self._project.require_own(place, entry.path)
        if not is_folder:
            self.requirements.append(text)
            return
        self.folders.setdefault(package_name(entry.name), os.path.relpath(place, root))
        if (place, entry.extras) in self._followed:
            return
        self._followed.add((place, entry.extras))
        for form in pyproject_lists(self._text(os.path.relpath(place / PYPROJECT, root))):
            for each, its_text in self._read(form, place, entry.extras):
                if package_name(each.name) in self._unwanted:
                    self.omitted.add(package_name(each.name))
                else:
                    self._take(each, its_text)


def located(entry: Listed, folder: Path, root: Path) -> Listed:
    """A requirement with a path from `folder`, named, and with its path from `root`."""
    place = folder / entry.path
    if entry.is_relative and not place.exists():
        raise HmapError(f"{entry.path} is missing", hint="Check out the whole repository.")
    name = entry.name or read_pyproject(place).name
    if not name and place.suffix == ".whl":
        name = place.name.partition("-")[0]
    if not name:
        hint = f'Put the package\'s name first: "NAME @ {entry.address}".'
        raise HmapError(f"{entry.path} has no {PYPROJECT} that names a package", hint=hint)
    entry = entry._replace(name=name)
    return entry.at(os.path.relpath(place, root)) if entry.is_relative else entry


def _covers(earlier: Listed, entry: Listed) -> bool:
    is_same = earlier.identity == entry.identity and set(entry.extras) <= set(earlier.extras)
    return is_same and bool(earlier.address or not entry.address)
