"""The one policy on what is too private to ship: for `build`, `pack` and `check BUNDLE` alike."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from hmapdev.base.found import File
from hmapdev.project.ignore import CODE_ENDINGS, HMAPIGNORE
from hmapdev.project.memo import Memo
from hmapdev.project.problems import Report
from hmapdev.project.secrets import Secret, find_secret, is_secret_name

# Without one of these the plugin would be broken, so leaving it out is no cure.
_VITAL_ENDINGS = (*CODE_ENDINGS, "plugin.bin", "plugin.json", "manifest.json")
_PACKAGE_FOLDER = re.compile(r"^\.hmap/(?:sdk|lib[^/]*)/|(?:^|/)(?:node_modules|site-packages)/")


class PrivateFiles(NamedTuple):
    """Files that one family's plugins fill with their users' settings or data."""

    pattern: str
    """A regex for whole names in the project."""
    code: str
    why: str
    ships_if_committed: bool = False
    """Whether such a file is the author's own if git has it unchanged."""
    despite_git: bool = False
    """Whether it is considered, and reported, even if git ignores it."""

    def covers(self, name: str) -> bool:
        return re.fullmatch(self.pattern, name, re.DOTALL) is not None


FindPrivateFiles = Callable[[Callable[[str], bool]], Sequence[PrivateFiles]]
"""Gives the rules for a built plugin, by asking which files it has."""


class Objection(NamedTuple):
    """Why a file should not ship. With neither `secret` nor `rule`, its name gives it away."""

    subject: str
    """The file, or the folder above it that is the cause."""
    secret: Secret | None = None
    rule: PrivateFiles | None = None

    @property
    def stops_the_build(self) -> bool:
        return self.secret is not None and self.subject.endswith(_VITAL_ENDINGS)


class Screen:
    """Finds what is private among one plugin's files. `link_targets` are their real names."""

    def __init__(
        self,
        files: Mapping[str, File],
        private: Sequence[PrivateFiles],
        memo: Memo[Secret | None],
        link_targets: Mapping[str, str] | None = None,
    ) -> None:
        self._files, self._private, self._memo = files, private, memo
        self._link_targets = link_targets or {}
        self.vendored = _vendored_among(files)
        self.approved: set[str] = set()
        """The files that ship only because they were permitted."""

    def refuse(
        self, permits: Callable[[str, Objection], bool], report: Report
    ) -> dict[str, Objection]:
        """For each file, the first objection that `permits` does not overrule."""
        refused = {}
        own = {name: file for name, file in self._files.items() if name not in self.vendored}
        for name, file in own.items():
            try:
                for objection in self._objections(name, file):
                    if not permits(name, objection):
                        refused[name] = objection
                        self.approved.discard(name)
                        break
                    self.approved.add(name)
            except OSError as error:
                report.error("file-unreadable", error.strerror or "", file=name)
        return refused

    def _objections(self, name: str, file: File) -> Iterator[Objection]:
        real_name = self._link_targets.get(name, name)
        if secret_part := _secret_part(name):
            yield Objection(secret_part)
        elif real_name != name and _secret_part(real_name):
            yield Objection(name)
        for rule in self._private:
            if rule.covers(name) or (real_name != name and rule.covers(real_name)):
                yield Objection(name, rule=rule)
        if secret := self._memo.get(name, file.stamp, find_secret, name, file):
            yield Objection(name, secret)


def _secret_part(name: str) -> str:
    """The file's own name, or that of a folder above it, if it is a secret's."""
    folder, _, base = name.rpartition("/")
    return _secret_folder(folder) or (name if is_secret_name(base) else "")


@cache
def _secret_folder(folder: str) -> str:
    return _secret_part(folder) if folder else ""


def _vendored_among(files: Mapping[str, File]) -> set[str]:
    """Published packages are full of sample keys, and hold nothing of the author's."""
    folders = {name.rpartition("/")[0] for name in files}
    has_go_vendor = "vendor/modules.txt" in files
    packages = {
        folder
        for folder in folders
        if _PACKAGE_FOLDER.search(f"{folder}/")
        or (has_go_vendor and folder.partition("/")[0] == "vendor")
    }
    vendored = {name for name in files if name.rpartition("/")[0] in packages}
    for folder in folders - packages:
        if folder.endswith(".dist-info") and (record := files.get(f"{folder}/RECORD")):
            beside = posixpath.join(posixpath.dirname(folder), "")
            rows = record.read().decode("utf-8", "replace").splitlines()
            vendored.update(beside + row.rsplit(",", 2)[0] for row in rows)
    return vendored


def report_refused(refused: Mapping[str, Objection], report: Report) -> None:
    by_rule: dict[PrivateFiles, list[str]] = {}
    for name, objection in refused.items():
        if objection.rule:
            by_rule.setdefault(objection.rule, []).append(name)
        else:
            _report_secret(objection, report)
    for rule, names in by_rule.items():
        folder = posixpath.commonpath(names)
        place = f"/{folder}/" if folder and len(names) > 1 else f"/{names[0]}"
        others = f"with {len(names) - 1} more, " if len(names) > 1 else ""
        hint = _how_to_decide(place)
        if rule.ships_if_committed:
            hint += "\nWhat is committed unchanged in git ships too."
        report.warning(rule.code, f"left out, {others}as {rule.why}", file=names[0], hint=hint)


def _report_secret(objection: Objection, report: Report) -> None:
    name, secret, _ = objection
    if secret and objection.stops_the_build:
        hint = (
            "Make it a secret setting, and replace it if it was ever shared.\n"
            f"If it is meant to be public, add the line `!{name}` to {HMAPIGNORE}."
        )
        report.error(
            "secret-in-code", f"holds {secret.kind}", file=name, line=secret.line, hint=hint
        )
    else:
        cause = f": line {secret.line} holds {secret.kind}" if secret else ""
        hint = _how_to_decide(name)
        report.warning("secret-skipped", f"left out as a secret{cause}", file=name, hint=hint)


def _how_to_decide(place: str) -> str:
    return f"In {HMAPIGNORE}, the line `{place}` silences this and `!{place}` ships it."
