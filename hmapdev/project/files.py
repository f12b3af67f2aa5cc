"""The files of a plugin's folder that ship: those that a walk finds and the screen lets pass."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import cast

from hmapdev.base.archives.members import with_parents
from hmapdev.base.found import File
from hmapdev.project.checkout import report_absent, report_links, report_pointers, report_submodules
from hmapdev.project.ignore import HMAPIGNORE, ignored_in_project
from hmapdev.project.memo import remembering
from hmapdev.project.privacy import Objection, PrivateFiles, Screen, report_refused
from hmapdev.project.problems import Report
from hmapdev.project.repository import Repository
from hmapdev.project.secrets import Secret, is_secret_name
from hmapdev.project.walk import Selection, Walk

BUILD_FOLDER = "build"


class Listing(dict[str, File]):
    """The files that ship, by their names in the folder."""

    def __init__(self, walk: Walk) -> None:
        super().__init__(walk.files)
        self.folders, self.hidden_by_git = walk.folders, walk.hidden_by_git
        self.approved: set[str] = set()
        """Those that look private, and ship by the author's wish."""
        self.vendored: set[str] = set()
        """Those of published packages that were copied into the folder."""
        self.withheld: dict[str, File] = {}
        """Users' settings and data, which stay out but which a local run should have."""


def project_selection(
    root: Path, report: Report, outdir: str = "", private: Sequence[PrivateFiles] = ()
) -> Selection:
    """`outdir` is a name in the project that is ignored by default, as `dist` is."""

    def ignored_by_default(name: str, base: str, is_folder: bool) -> bool:
        return name == outdir or ignored_in_project(name, base, is_folder)

    def despite_git(name: str) -> bool:
        is_private = any(rule.despite_git and rule.covers(name) for rule in private)
        return is_private or is_secret_name(name.rpartition("/")[2])

    repository = Repository(root, report)
    return Selection(
        ignored_by_default, never={BUILD_FOLDER}, repository=repository, despite_git=despite_git
    )


def list_files(
    root: Path, report: Report, outdir: str = "", private: Sequence[PrivateFiles] = ()
) -> Listing:
    """Those of a project."""
    return select_files(root, project_selection(root, report, outdir, private), private, report)


def select_files(
    root: Path,
    selection: Selection,
    private: Sequence[PrivateFiles],
    report: Report,
    *,
    topic: str = "secrets",
    was_approved: Callable[[str, File], bool] = lambda name, file: False,
) -> Listing:
    """`topic` tells apart the memos of several selections from one folder."""
    walk, repository = Walk(root, selection, report), selection.repository

    def permits(name: str, objection: Objection) -> bool:
        file = walk.files[name]
        if objection.subject in walk.named or name in walk.named or was_approved(name, file):
            return True
        if not objection.rule:
            return False  # Nothing less than its very name ships a secret.
        if objection.rule.ships_if_committed and repository:
            return name in walk.asked_for or repository.has_unchanged(name, file)
        return name in walk.asked_for

    with remembering(root, topic, cast("type[Secret | None]", Secret | None)) as memo:
        screen = Screen(walk.files, private, memo, walk.link_targets)
        refused = screen.refuse(permits, report)
    report_refused(refused, report)
    if repository and walk.hidden_here:
        _report_hidden(walk.hidden_here, repository, report)
    listing = Listing(walk)
    listing.approved, listing.vendored = screen.approved, screen.vendored
    for name, objection in refused.items():
        if not objection.stops_the_build:
            file = listing.pop(name)
            if objection.rule or any(rule.covers(name) for rule in private):
                listing.withheld[name] = file
    report_pointers(listing, report)
    report_absent(walk.absent, report)
    if repository:
        report_links(listing, repository, report)
    report_submodules(root, walk.empty_folders, repository, report)
    return listing


def _report_hidden(names: Sequence[str], repository: Repository, report: Report) -> None:
    """Another machine would ship these, so the difference must not pass unseen."""
    tracked = with_parents(repository.committed)
    for name in names:
        if name in tracked:
            why = "is committed, but left out by .git/info/exclude or your global ignore file"
            hint = f"In {HMAPIGNORE}, the line `/{name}` silences this and `!/{name}` ships it."
            report.warning("ignored-here", why, file=name, hint=hint)
