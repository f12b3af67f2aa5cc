"""Install an SDK from a folder, an archive or a remote repository."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from hmapdev.base.archives import open_archive
from hmapdev.base.digests import require_digest
from hmapdev.base.errors import HmapError
from hmapdev.base.progress import Progress
from hmapdev.sdk import changes, store
from hmapdev.sdk.remote import Remote, Remotes
from hmapdev.sdk.store import Sdk

_DROPPED = (".git", "dist", "build", "__MACOSX")


class Installed(NamedTuple):
    sdk: Sdk
    is_new: bool
    warnings: list[str]


def install_from(source: Path, version: str | None = None, sha256: str | None = None) -> Installed:
    """Install a local copy, in place of any other of that version, and make it active."""
    name = version and changes.folder_name(version)
    origin, warnings = {"source": str(source.resolve())}, []
    with changes.scratch_folder() as scratch:
        draft = scratch / "sdk"
        if not source.is_dir():
            origin["sha256"] = require_digest(source, sha256, source)
            _extract(source, draft)
        elif sha256:
            raise HmapError(f"--sha256 checks an archive, and {source} is a folder")
        else:
            _require_sdk(source, source)
            warnings = _copy(source, draft)
        _require_sdk(draft, source)
        name = name or store.declared_version(draft)
        if not name:
            raise HmapError(
                f"{source} does not give its version in meta/meta.go",
                hint="Name it: hmapdev sdk install VERSION --from PATH",
            )
        sdk = changes.add(draft, changes.folder_name(name), origin, replace=True)
    return Installed(sdk, True, warnings)


def download(
    version: str,
    remotes: Remotes,
    sha256: str | None = None,
    progress: Progress | None = None,
) -> Installed:
    """Install a tag, a branch or `latest`, unless it is there. It is made active if none is."""
    name = changes.folder_name(remotes.ask(Remote.latest) if version == "latest" else version)
    sdk = store.find(name)
    warnings: list[str] = []
    is_new = not (sdk and sdk.installed)
    if sdk is None or is_new:
        sdk, warnings = remotes.ask(lambda remote: _add_from(remote, name, sha256, progress))
    if sha256 and sdk.origin().get("sha256") != sha256.lower():
        raise HmapError(
            f"SDK {sdk.name} is already installed, and not from an archive with that SHA-256",
            hint=f"To fetch it again, first run: hmapdev sdk remove {sdk.name}",
        )
    return Installed(sdk, is_new, warnings + remotes.warnings)


def _add_from(
    remote: Remote, name: str, sha256: str | None, progress: Progress | None
) -> tuple[Sdk, list[str]]:
    with changes.scratch_folder() as scratch:
        draft = scratch / "sdk"
        origin, warnings = _fetch(name, remote, draft, sha256, progress)
        _require_sdk(draft, f"{name} of {remote}")
        return changes.add(draft, name, origin, replace=False), warnings


def _fetch(
    name: str,
    remote: Remote,
    draft: Path,
    sha256: str | None,
    progress: Progress | None,
) -> tuple[dict[str, str], list[str]]:
    """Take the archive or, failing that, a clone. Return the origin, and any warnings."""
    failures = []
    if remote.is_http:
        archive = draft.with_name("archive")
        try:
            url = remote.download(name, archive, progress)
            digest = require_digest(archive, sha256, url)
            _extract(archive, draft)
        except HmapError as error:
            failures.append(error.message.replace(str(archive), "the downloaded file"))
            shutil.rmtree(draft, ignore_errors=True)
        else:
            return {"source": url, "sha256": digest}, []
    if sha256:
        failures.append("a git clone is no substitute, as --sha256 could not check it")
    else:
        try:
            commit = remote.clone(name, clone := draft.with_name("clone"))
        except HmapError as error:
            failures.append(error.message)
        else:
            warnings = [f"{failure}; cloned with git instead" for failure in failures]
            return {"source": str(remote), "commit": commit}, warnings + _copy(clone, draft)
    hint = "Check the version, or use a mirror (--remote URL) or a local copy (--from PATH)."
    if store.release_of(name) not in (None, store.bare(name)):
        hint = store.install_hint(name)
    raise HmapError("\n  ".join([f"cannot fetch SDK {name}:", *failures]), hint=hint)


def _require_sdk(folder: Path, shown: object) -> None:
    if not (folder / "go.mod").is_file() and not store.own_part(folder, "python"):
        raise HmapError(f"{shown} is not an SDK: it has neither go.mod nor sdk/python/launch.py")


def _extract(path: Path, draft: Path) -> None:
    with open_archive(path) as archive:
        prefix = _wrapping_folder(archive.members)
        inside = [name for name in archive.members if name.startswith(prefix)]
        kept = [name for name in inside if name[len(prefix) :].partition("/")[0] not in _DROPPED]
        archive.extract(draft, kept, prefix)


def _wrapping_folder(names: Collection[str]) -> str:
    """The one folder that holds the whole SDK, with its slash, or else nothing."""
    tops = {name.partition("/")[0] for name in names} - {*_DROPPED, ".DS_Store"}
    if len(tops) != 1 or "sdk/python/launch.py" in names:
        return ""
    return f"{tops.pop()}/"


def _copy(source: Path, draft: Path) -> list[str]:
    """Copy folders and regular files. A link to a file inside becomes a copy; others are left."""
    source, root, warnings = source.resolve(), store.store_root().resolve(), []

    def copy_folder(folder: Path) -> None:
        (draft / folder.relative_to(source)).mkdir()
        for path in sorted(folder.iterdir()):
            name = path.relative_to(source)
            if str(name) in _DROPPED or path == root:
                continue
            if path.is_dir() and not path.is_symlink():
                copy_folder(path)
            elif path.is_file() and path.resolve().is_relative_to(source):
                shutil.copyfile(path, draft / name)
                (draft / name).chmod(0o755 if os.access(path, os.X_OK) else 0o644)
            else:
                warnings.append(f"left out {name}, which is not a file of the SDK's own")

    copy_folder(source)
    return warnings
