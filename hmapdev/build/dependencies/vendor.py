"""Get a lock's packages for each environment, from the cache or else through uv."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import msgspec

from hmapdev import __version__
from hmapdev.base import cache
from hmapdev.build.builder import Options
from hmapdev.build.dependencies.environments import Environment
from hmapdev.build.dependencies.folders import digest_of, files_of
from hmapdev.build.dependencies.lock import Lock
from hmapdev.build.dependencies.sets import Vendored, load
from hmapdev.project.model import Project

# Raise it when the same lock would be installed in another way.
_LAYOUT = 2


def vendor(
    lock: Lock, environments: Sequence[Environment], project: Project, options: Options
) -> dict[Environment, Vendored]:
    """An environment whose packages cannot be had is reported and left out."""
    sources = files_of(lock.wanted.folders, project)
    digests = [digest_of(files) for files in sources.values()]
    folders = {each: _folder(lock, digests, each) for each in environments}
    found = {environment: load(folder) for environment, folder in folders.items()}
    if missing := {each: folder for each, folder in folders.items() if not found[each]}:
        from hmapdev.build.dependencies.install import install_all

        platforms = dict.fromkeys(str(environment.platform) for environment in missing)
        options.notify(f"Installing dependencies for {', '.join(platforms)}")
        for failure in install_all(lock, sources, missing, project, offline=options.offline):
            project.report.error("dependency", failure.message, hint=failure.hint)
        found |= {environment: load(folder) for environment, folder in missing.items()}
    return {environment: vendored for environment, vendored in found.items() if vendored}


def _folder(lock: Lock, digests: Sequence[str], environment: Environment) -> Path:
    """Its name covers every input: no setting of uv's that could change the files reaches uv."""
    packages = msgspec.structs.replace(lock, interpreter=None)
    inputs = msgspec.json.encode((__version__, _LAYOUT, packages, digests, environment))
    return cache.section("vendor") / hashlib.sha256(inputs).hexdigest()[:32]
