"""What a builder is given and what it returns, and which one serves each kind of plugin."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from hmapdev.base.errors import HmapError, UsageError
from hmapdev.base.platforms import Platform
from hmapdev.build.targets import ALL, Targets, refuse_windows
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.needs import HostNeeds
from hmapdev.project.dates import Dates
from hmapdev.project.manifest import PLG_JSON, PYTHON_PATTERN
from hmapdev.project.model import Project
from hmapdev.sdk import store


class Options(NamedTuple):
    """What the command line may set over the manifest."""

    targets: Sequence[str] = ()
    outdir: Path | None = None
    bundle: bool | None = None
    standalone: bool | None = None
    large: bool | None = None
    pythons: Sequence[str] = ()
    frozen: bool = False
    offline: bool = False
    sdk_path: Path | None = None
    replaces: Sequence[str] = ()
    """Go modules, each as `MODULE=PATH`."""
    dates: Dates | None = None
    """Packages are chosen as of these, over the project's own."""
    checkout: Path | None = None
    """See `Project.checkout`."""
    checking: bool = False
    """The outputs will only be examined, and the project must not be written to."""
    notify: Callable[[str], None] = lambda _: None
    """Told when slow work begins."""

    def validate(self) -> None:
        """Refuse what no project could be built with."""
        refuse_windows(self.targets)
        for python in self.pythons:
            if not re.match(PYTHON_PATTERN, python):
                raise UsageError(f"--python {python}: give 3.10 or later, as in --python 3.12")


class Output(NamedTuple):
    """The files of one bundle."""

    target: str
    """`os/arch`, `bundle` or `lua`. It names the file."""
    entries: Sequence[Entry]
    platforms: Sequence[Platform] = ()
    """The only platforms that it runs on. Empty if it runs anywhere."""
    sdk_files: Sequence[Entry] = ()
    """What the SDK's digest is taken of."""
    launcher: Callable[[str], Entry] | None = None
    """Makes one more file, from the digest of `entries`."""
    needs: HostNeeds = HostNeeds()
    """What it needs of its host, besides the platform."""
    approved: Sequence[str] = ()
    """See `Record.approved`."""


class Builder(ABC):
    """Builds one kind of plugin. It reports problems and carries on, to find the others."""

    targets: ClassVar[Collection[str]] = tuple(map(str, ALL))
    """Those it accepts: `os/arch`, and perhaps `lua` or `source`."""
    code_root = ""
    """The bundle's folder for the author's files, with no trailing slash."""

    def __init__(self, project: Project, options: Options) -> None:
        self.project = project
        self.options = options
        self.report = project.report
        # The project's own files that this build has brought up to date, such as its lock.
        self.rewritten: list[Path] = []

    @property
    def is_large(self) -> bool:
        chosen = self.options.large
        return self.project.manifest.large if chosen is None else chosen

    @abstractmethod
    def outputs(self, targets: Targets) -> list[Output]:
        """One for each of `targets.groups`. They are written only if no error was reported."""

    def local_files(self) -> Mapping[str, Path]:
        """Files that stay out of bundles but that a local run should have, by their place there."""
        withheld = self.project.files.withheld
        return {self.place_of(name): Path(file.path) for name, file in withheld.items()}

    def place_of(self, name: str) -> str:
        """Where a file of the project's goes in the bundle."""
        return f"{self.code_root}/{name}" if self.code_root else name

    def approved_files(self) -> Iterable[str]:
        """The places of the files that look private, and ship by the author's wish."""
        approved = self.project.files.approved
        return [self.place_of(name) for name in self.own_files() if name in approved]

    def own_files(self) -> Iterable[str]:
        """The names of the project's files that ship."""
        return self.project.files

    def own_entries(self, folder: str = "") -> list[Entry]:
        prefix, files = f"{folder}/" if folder else "", self.project.files
        return [
            Entry(prefix + name, files[name], files[name].executable) for name in self.own_files()
        ]

    def sdk(self, language: store.Language) -> store.Part | None:
        """The SDK that the options or the manifest choose, or None after reporting why not."""
        part = self.find_sdk(language)
        if part and self.project.kind == language:
            self.advise_pin(part)
        return part

    def find_sdk(self, language: store.Language) -> store.Part | None:
        """As `sdk`, for a builder that advises a pin only once it knows that the SDK serves."""
        manifest, folder = self.project.manifest, self.options.sdk_path
        if not folder and manifest.sdk_path:
            folder = self.project.root / Path(manifest.sdk_path).expanduser()
        file, field = PLG_JSON, "sdk_path" if folder else "sdk"
        if self.options.sdk_path:
            file, field = "", "--sdk-path"
        with self.report.catching("sdk", file=file, field=field):
            if folder and self.project.checkout:
                self.project.require_own(folder, str(folder))
            if folder:
                return _part_at(folder.resolve(), language)
            return store.resolve(manifest.sdk, language)
        return None

    def advise_pin(self, part: store.Part) -> None:
        manifest = self.project.manifest
        if not (manifest.sdk or manifest.sdk_path or self.options.sdk_path):
            why, hint = f"not set, so {part.version} is used", f'Add "sdk": "{part.version}".'
            self.report.warning("sdk-unpinned", why, file=PLG_JSON, field="sdk", hint=hint)


def _part_at(root: Path, language: store.Language) -> store.Part:
    folder = root if language == "lua" else store.own_part(root, language)
    if not folder:
        raise HmapError(f"{root} is not an SDK with a {language.title()} part")
    return store.Part(store.declared_version(root) or "0.0.0", folder)
