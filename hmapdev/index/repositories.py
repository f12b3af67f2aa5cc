"""Fetch one commit of a git repository that nobody has vouched for."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import urljoin, urlsplit

from hmapdev.base.errors import HmapError, UsageError
from hmapdev.base.git import git
from hmapdev.base.network import is_url, redact
from hmapdev.confinement.system import inherited_variables
from hmapdev.index.registries import may_name

PREFIX = "git+"
MAX_SUBMODULES = 20

_SERVER = r"(?:https?|ssh)://(?:\w[^/\s]*@)?(?:\w[\w.-]*|\[[\w:]+\])(?::\d+)?"
_REQUEST = re.compile(
    rf"git\+((?:{_SERVER}|file://)/[^@?#]*)(?:@(\w[\w./+-]*))?(?:#subdirectory=([^/&][^&]*))?"
)
_COMMIT = re.compile(r"[0-9a-f]{7,40}")
# Of the owner's settings, those that say how to reach a server and do not log in to it.
_ROUTES = r"^(http\.(.*\.)?(proxy|sslcainfo|sslcapath)|url\.https://[^@]*\.insteadof)$"
_NO_PROGRAMS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")


class Revision(NamedTuple):
    commit: str
    """Perhaps abbreviated."""
    is_pinned: bool


class Repository(NamedTuple):
    url: str
    """With any login, so it is for git alone."""
    ref: str = ""
    is_owners_choice: bool = False
    """Only then are the owner's logins used, so that no stranger names a private repository."""
    subdirectory: str = ""

    @classmethod
    def parse(cls, request: str) -> Self:
        if not (request.isprintable() and (found := _REQUEST.fullmatch(request))):
            shown = re.sub(r"(?s)(?<=://).*@|\?.*", "", request)
            raise UsageError(
                f"{shown!r} is not a git address",
                hint="Write git+https://HOST/PATH[@REF][#subdirectory=FOLDER]. "
                "git+ssh:// and git+file:// work too.",
            )
        url, ref, subdirectory = found.groups("")
        return cls(url, ref, is_owners_choice=True, subdirectory=subdirectory.rstrip("/"))

    @property
    def request(self) -> str:
        """What to give `install` for its default branch."""
        return f"{PREFIX}{self.address}{self.subdirectory and '#subdirectory='}{self.subdirectory}"

    @property
    def address(self) -> str:
        """What is shown and stored. Over ssh, the user's name is needed and is no secret."""
        if self.url.startswith("ssh:"):
            return re.sub(r"(://[^/:@]*):[^/]*@", r"\1@", self.url)
        return re.sub(r"://[^/]*@", "://", self.url)

    def newest(self) -> Revision:
        ref = self.ref
        names = [f"refs/heads/{ref}", f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}"]
        names = names if ref not in ("", "HEAD") else ["HEAD"]
        # Away from whatever repository the command was run in.
        lines = self._ask(Path("/"), "ls-remote", "--", self.url, *names).splitlines()
        commits = {name: commit for commit, _, name in (line.partition("\t") for line in lines)}
        for name in names:
            if _COMMIT.fullmatch(commits.get(name, "")):
                return Revision(commits[name], is_pinned=name.startswith("refs/tags/"))
        if _COMMIT.fullmatch(ref):
            return Revision(ref, is_pinned=True)
        raise HmapError(f"{self.address} has no {f'branch or tag {ref}' if ref else 'commit'}")

    def check_out(self, commit: str, folder: Path) -> str:
        """Fill `folder`, submodules included, and give the whole id of the commit."""
        whole = self._check_out(commit, folder)
        pending = _submodules(self, folder)
        for number, (submodule, its_commit, place) in enumerate(pending):
            if number == MAX_SUBMODULES:
                raise HmapError(f"{self.address} has over {MAX_SUBMODULES} submodules")
            submodule._check_out(its_commit, place)
            pending.extend(_submodules(submodule, place))
        root = (folder / self.subdirectory).resolve()
        if not (root.is_dir() and root.is_relative_to(folder.resolve())):
            raise HmapError(f"{self.address} has no folder {self.subdirectory!r}")
        return whole

    def _check_out(self, commit: str, folder: Path) -> str:
        folder.mkdir(exist_ok=True)
        _locally(folder, "init", "--template=")
        fetch = ["fetch", "--no-tags", "--no-recurse-submodules", "--no-auto-gc"]
        try:
            self._ask(folder, *fetch, "--depth=1", "--", self.url, commit)
        except HmapError:  # Not every server gives a single commit, and none by an abbreviation.
            everything = (f"refs/{kind}/*:refs/fetched/{kind}/*" for kind in ("heads", "tags"))
            self._ask(folder, *fetch, "--", self.url, *everything)
        (folder / ".git/FETCH_HEAD").unlink(missing_ok=True)  # It may name a login.
        try:
            whole = _locally(folder, "rev-parse", "--verify", f"{commit}^{{commit}}").strip()
        except HmapError:
            raise HmapError(f"{self.address} has no commit {commit}") from None
        _locally(folder, "checkout", "--detach", whole)
        return whole

    def _ask(self, folder: Path, *arguments: str) -> str:
        options = [*_NO_PROGRAMS, "-C", str(folder)]
        if self.url != self.address:
            options += ["-c", "credential.helper="]  # A helper would store the login.
        variables = _owners_variables() if self.is_owners_choice else _anonymous_variables()
        if not self.is_owners_choice:
            variables["GIT_ALLOW_PROTOCOL"] = f"https:{urlsplit(self.url).scheme}"
        try:
            return git(*options, *arguments, variables=variables)
        except HmapError as error:
            hint = "Give a private repository's login in ~/.netrc, or by git's credential helper."
            if not self.is_owners_choice:
                hint = "An address from a registry or a submodule is given none of your logins."
            needs_login = re.search("Username|Authentication", error.message)
            message = f"cannot fetch {self.address}: {error.message}"
            raise HmapError(message, hint=hint if needs_login else "") from None


def _submodules(parent: Repository, folder: Path) -> list[tuple[Repository, str, Path]]:
    """Each is fetched as a repository of its own, so git never acts on what .gitmodules says."""
    rows = _locally(folder, "ls-tree", "-r", "-z", "HEAD").split("\0")
    links = [row.split(" ", 2)[2].split("\t", 1) for row in rows if row.startswith("160000 ")]
    settings: dict[str, str] = {}
    if links:
        with suppress(HmapError):  # Git leaves a submodule that has no address empty too.
            read = ("config", "-z", "--no-includes", "--blob=HEAD:.gitmodules", "--list")
            settings = dict(_pairs(_locally(folder, *read)))
    urls = {
        path: settings.get(f"{key.removesuffix('path')}url", "")
        for key, path in settings.items()
        if key.endswith(".path")
    }
    found = []
    for commit, path in links:
        if url := urls.get(path):
            if url.startswith(("./", "../")):
                url = urljoin(f"{parent.address.rstrip('/')}/", url)
            # A public repository is served over https too, and ssh would need the owner's key.
            url = re.sub(r"\A(?:ssh://)?git@([\w.-]+)[:/]", r"https://\1/", url)
            place = folder.resolve() / path
            is_sound = place.resolve() == place and place.is_dir() and not any(place.iterdir())
            if not (is_sound and is_url(url) and may_name(parent.address, url)):
                raise HmapError(
                    f"the submodule {path} is at {redact(url)}, which is no public https address",
                    hint="If you trust it, clone it with its submodules and install the folder.",
                )
            found.append((Repository(url), commit, place))
    return found


def _locally(folder: Path, *arguments: str) -> str:
    """With none of the owner's settings, so a repository finds no filter or hook to call."""
    return git(*_NO_PROGRAMS, "-C", str(folder), *arguments, variables=_bare_variables())


def _bare_variables() -> dict[str, str]:
    inherited = inherited_variables(["GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "GIT_EXEC_PATH"])
    return inherited | {"HOME": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C"}


def _anonymous_variables() -> dict[str, str]:
    routes: list[tuple[str, str]] = []
    with suppress(HmapError):  # It fails if there are none.
        read = ("-C", "/", "config", "-z", "--get-regexp", _ROUTES)
        routes = _pairs(git(*read, variables=_owners_variables()))
    variables = _bare_variables() | {"GIT_CONFIG_COUNT": str(len(routes))}
    for number, (key, value) in enumerate(routes):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def _owners_variables() -> dict[str, str]:
    """Without those by which a git hook that runs hmapdev points to its own repository."""
    local = re.compile(r"GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|\w*OBJECT_DIRECTOR\w+)")
    kept = {name: value for name, value in os.environ.items() if not local.fullmatch(name)}
    return kept | {"LC_ALL": "C"}


def _pairs(listing: str) -> list[tuple[str, str]]:
    rows = (row.partition("\n") for row in listing.split("\0") if row)
    return [(key, value) for key, _, value in rows]
