"""Change the store, safely against crashes and against other processes that do the same."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from hmapdev.base.errors import HmapError
from hmapdev.base.files import locked, write_atomic
from hmapdev.sdk import store
from hmapdev.sdk.store import Sdk

_DRAFT, _REPLACED = ".draft-", ".replaced-"


def folder_name(version: str) -> str:
    """The name of a version's folder, which is also that of its tag or branch."""
    if re.fullmatch(r"v?[0-9]+(\.[0-9]+)?", version):
        store.check_pin(version)
    reserved = version.lower() in (store.CURRENT, "latest") or ".." in version
    if reserved or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,99}", version):
        raise HmapError(
            f"{version!r} cannot be an SDK version",
            hint="Give a version such as v1.2.0, or a branch name without slashes.",
        )
    return f"v{version}" if re.match(r"[0-9]+\.", version) else version


def use(version: str) -> Sdk:
    with _store_lock():
        if not (sdk := store.find(version)):
            name = folder_name(version)
            raise HmapError(f"SDK {name} is not installed", hint=store.install_hint(name))
        _activate(sdk)
    return sdk


def remove(version: str) -> Sdk:
    """Remove an installed version, in both its spellings."""
    with scratch_folder() as trash, _store_lock() as root:
        sdk = store.find(version)
        if not sdk or not sdk.installed:
            state = "is built in, and cannot be removed" if sdk else "is not installed"
            raise HmapError(f"SDK {version} {state}", hint="See: hmapdev sdk list")
        if store.bare(store.current_name()) == store.bare(sdk.name):
            (root / store.CURRENT).unlink()
        while (twin := store.find(version)) and twin.installed:
            twin.installed.rename(trash / twin.name)
    return sdk


def add(draft: Path, name: str, origin: dict[str, str], *, replace: bool) -> Sdk:
    """Move a complete SDK into the store. With `replace`, it also becomes the active one."""
    _write_note(draft / store.ORIGIN, origin)
    with _store_lock() as root:
        present = store.find(name)
        if not present or not present.installed:
            draft.rename(root / name)
        elif replace:
            try:
                present.installed.rename(root / f"{_REPLACED}{present.name}")
                draft.rename(present.installed)
            finally:
                _settle_replacements(root)
        sdk = store.find(name)
        assert sdk
        # Upstream's tool can use a version only once `current` names it.
        chosen = store.chosen()
        if replace or not chosen or chosen[0] == sdk:
            _activate(sdk)
    return sdk


def _activate(sdk: Sdk) -> None:
    root = store.store_root()
    if sdk.installed:
        write_atomic(root / store.CURRENT, sdk.name.encode())
        (root / store.BUILT_IN_CHOICE).unlink(missing_ok=True)
    else:
        _write_note(root / store.BUILT_IN_CHOICE, {"name": sdk.name, "over": store.current_name()})


def _write_note(path: Path, fields: dict[str, str]) -> None:
    write_atomic(path, json.dumps({"format": store.FORMAT, **fields}, indent=2).encode())


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder on the store's disk. It is locked while in use, so abandoned ones can be told."""
    with ExitStack() as held:
        with _store_lock() as root:
            folder = root / f"{_DRAFT}{os.urandom(4).hex()}"
            folder.mkdir()
            held.enter_context(locked(folder))
        held.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


@contextmanager
def _store_lock() -> Iterator[Path]:
    """Hold the store, after clearing up what killed runs left in it."""
    root = store.store_root()
    root.mkdir(parents=True, exist_ok=True)
    with locked(root):
        _settle_replacements(root)
        for folder in root.glob(f"{_DRAFT}*"):
            with suppress(OSError), locked(folder, wait=False):
                shutil.rmtree(folder)
        yield root


def _settle_replacements(root: Path) -> None:
    """Put back an old copy whose replacement never arrived, and delete the others."""
    for old in root.glob(f"{_REPLACED}*"):
        place = root / old.name.removeprefix(_REPLACED)
        if not place.exists():
            old.rename(place)
        elif old.is_symlink():
            old.unlink()
        else:
            # Renamed first, so that a half-deleted copy is never put back.
            doomed = old.rename(root / f"{_DRAFT}{os.urandom(4).hex()}")
            shutil.rmtree(doomed, ignore_errors=True)
