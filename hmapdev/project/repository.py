"""What the git repository around a project says of its files.

Only commands that read are run, and none that a repository's settings can hang a program on.
"""

import hashlib
import os
import subprocess
from functools import cached_property
from pathlib import Path

from hmapdev.base.found import File
from hmapdev.project.globs import Rules
from hmapdev.project.ignore import GITIGNORE, read_lines
from hmapdev.project.problems import Report

_GIT_TIMEOUT = 30
_SHA1_DIGITS = 40
_LINK_MODE = "120000"
_SETTINGS = r"^core\.(excludesfile|ignorecase|sparsecheckout|symlinks)$"


def top_of(folder: Path) -> Path | None:
    """That of the repository which holds it."""
    return next((up for up in (folder, *folder.parents) if (up / ".git").exists()), None)


class Repository:
    """`root` is the project's folder, to which names are relative. It may be in no repository."""

    def __init__(self, root: Path, report: Report) -> None:
        self._root, self._report = root, report
        self._top = top_of(root)

    def rules_from(self, path: Path, name: str, *, above: str = "", below: str = "") -> Rules:
        lines = []
        with self._report.catching("ignore-file"):
            lines = read_lines(path, name)
        fold_case = self._settings.get("core.ignorecase") == "true"
        return Rules(lines, above=above, below=below, fold_case=fold_case)

    def rules_above(self) -> tuple[Rules, ...]:
        """The .gitignore files above the project, the nearest first.

        One that ignores the project itself is about another repository's work, as are those
        above it.
        """
        chain = []
        for folder in self._root.parents:
            if not (self._top and folder.is_relative_to(self._top)):
                break
            if (folder / GITIGNORE).is_file():
                way = self._root.relative_to(folder)
                name = "../" * len(way.parts) + GITIGNORE
                if _hides(self.rules_from(folder / GITIGNORE, name), way):
                    break
                chain.append(self.rules_from(folder / GITIGNORE, name, above=f"{way}/"))
        return tuple(chain)

    def personal_rules(self) -> tuple[Rules, ...]:
        """.git/info/exclude, and then the user's own ignore file."""
        if not self._top:
            return ()
        config_home = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config")
        users_own = self._settings.get("core.excludesfile", config_home / "git/ignore")
        paths = (
            _common_folder(self._top / ".git") / "info/exclude",
            self._top / os.path.expanduser(users_own),
        )
        way = self._root.relative_to(self._top)
        above = f"{way}/" if way.parts else ""
        return tuple(
            self.rules_from(path, str(path), above=above)
            for path in paths
            if os.path.isfile(path) and not _hides(self.rules_from(path, str(path)), way)
        )

    @cached_property
    def committed(self) -> dict[str, str]:
        """The id of each file's content in the latest commit."""
        return {name: facts.rpartition(" ")[2] for name, facts in self._tree.items()}

    @property
    def is_sparse(self) -> bool:
        return self._settings.get("core.sparsecheckout") == "true"

    @property
    def links_as_text(self) -> list[str]:
        """The links that git writes as plain files, as it does on Windows."""
        if self._settings.get("core.symlinks") != "false":
            return []
        return [name for name, facts in self._tree.items() if facts.startswith(_LINK_MODE)]

    @cached_property
    def _tree(self) -> dict[str, str]:
        rows = (row.partition("\t") for row in self._git("ls-tree", "-r", "-z", "HEAD"))
        return {name: facts for facts, _, name in rows}

    def has_unchanged(self, name: str, file: File) -> bool:
        """The content is compared, since git's status can be told to overlook an edit."""
        if name not in self.committed:
            return False
        wanted, content = self.committed[name], file.read()
        algorithm = "sha1" if len(wanted) == _SHA1_DIGITS else "sha256"
        return any(
            hashlib.new(algorithm, b"blob %d\0%b" % (len(stored), stored)).hexdigest() == wanted
            for stored in (content, content.replace(b"\r\n", b"\n"))
        )

    @cached_property
    def _settings(self) -> dict[str, str]:
        rows = self._git("config", "-z", "--get-regexp", _SETTINGS)
        pairs = (row.partition("\n") for row in rows)
        return {key: value for key, _, value in pairs}

    def _git(self, *arguments: str) -> list[str]:
        """The rows that git prints. There are none without git, a repository or a commit."""
        if not self._top:
            return []
        try:
            done = subprocess.run(
                ["git", *arguments],
                cwd=self._root,
                env=os.environ | {"GIT_ALLOW_PROTOCOL": ""},  # A partial clone would fetch.
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_GIT_TIMEOUT,
            )
        except (OSError, subprocess.TimeoutExpired):
            return []
        return os.fsdecode(done.stdout).split("\0")[:-1]


def _hides(rules: Rules, folder: Path) -> bool:
    steps = (folder, *folder.parents)[:-1]
    patterns = (rules.match(str(step), is_folder=True) for step in steps)
    return any(pattern and pattern.ignores for pattern in patterns)


def _common_folder(dot_git: Path) -> Path:
    """In a submodule or a linked work tree, `.git` is a file that points to the real folder."""
    folder = dot_git
    if dot_git.is_file():
        folder = dot_git.parent / os.fsdecode(dot_git.read_bytes()).removeprefix("gitdir:").strip()
    if os.path.isfile(folder / "commondir"):
        folder /= os.fsdecode((folder / "commondir").read_bytes()).strip()
    return folder
