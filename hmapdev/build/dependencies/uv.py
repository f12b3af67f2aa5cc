"""Run uv, under its own settings and under those of pip's that say where packages are."""

import configparser
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from uv import find_uv_bin

from hmapdev.base.errors import HmapError
from hmapdev.base.platforms import Platform

GLIBC_FLOOR, MACOS_FLOOR = "2_28", "13.0"
MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
# For pinned versions only: a platform's wheel is taken from whichever index has it.
ANY_INDEX = "--index-strategy=unsafe-best-match"
# Found before any thread starts: on Python 3.11, the first use of `sysconfig` is not thread-safe.
_PROGRAM = find_uv_bin()
_AS_VARIABLES = {"trusted-host": "UV_INSECURE_HOST", "cert": "SSL_CERT_FILE", "proxy": "ALL_PROXY"}


def platform_option(platform: Platform) -> str:
    system = "apple-darwin" if platform.os == "darwin" else f"manylinux_{GLIBC_FLOOR}"
    return f"--python-platform={MACHINES.get(platform.arch, platform.arch)}-{system}"


class Uv:
    def __init__(self, root: Path, python: str, *, offline: bool) -> None:
        self._root, self._python, self._offline = root, python, offline
        pip = _pip_settings()
        self.has_extra_indexes = bool(pip.get("extra-index-url"))
        self._sources = list(_source_lines(pip))
        defaults = {name: pip[key] for key, name in _AS_VARIABLES.items() if pip.get(key)}
        if self.has_extra_indexes:
            # As with pip, one index may lack what another has. Unlike it, the extra ones come
            # first, so that a public package's higher version cannot displace a private one.
            defaults["UV_INDEX_STRATEGY"] = "unsafe-first-match"
        self._environment = {**defaults, **os.environ, "MACOSX_DEPLOYMENT_TARGET": MACOS_FLOOR}

    def run(self, arguments: Sequence[str], requirements: Iterable[str], failure: str) -> None:
        """Run `uv pip ...`. Indexes go in with the requirements, which hides their passwords
        from other users and lets uv's own settings win."""
        done = subprocess.run(
            [
                *(_PROGRAM, "pip", *arguments, "--quiet", "--color=never"),
                *("--no-python-downloads", "--python", sys.executable),
                *("--python-version", self._python, *["--offline"] * self._offline),
            ],
            input="\n".join([*self._sources, *requirements, ""]),
            cwd=self._root,
            env=self._environment,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode:
            lines = [line.strip().removeprefix("error: ") for line in done.stderr.splitlines()]
            if self._offline:
                lines.append("With --offline only the cache is used: build once without it.")
            raise HmapError(failure, hint="\n".join(filter(None, lines)))


def _source_lines(pip: dict[str, str]) -> Iterable[str]:
    no_index = configparser.ConfigParser.BOOLEAN_STATES.get(pip.get("no-index", "").lower())
    yield from ["--no-index"] * bool(no_index)
    for key in ("find-links", *["index-url", "extra-index-url"] * (not no_index)):
        for place in pip.get(key, "").split():
            if "://" in place:
                yield f"--{key} {place}"
            elif (path := Path(place).expanduser().absolute()).exists():
                yield f"--{key} {path.as_uri()}"


def _pip_settings() -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read(_pip_files(), encoding="utf-8-sig")
    except (configparser.Error, UnicodeDecodeError) as error:
        # The parser's own text quotes the line, which may hold a password.
        where = getattr(error, "source", "a pip.conf")
        raise HmapError(f"cannot read {where}", hint="`pip config list` shows why.") from None
    found = [
        item for name in ("global", "install") if name in parser for item in parser.items(name)
    ]
    found += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {key.lower().replace("_", "-"): value for key, value in found if value}


def _pip_files() -> list[Path]:
    """In pip's order, where a later file wins."""
    chosen, home = os.environ.get("PIP_CONFIG_FILE", ""), Path.home()
    if chosen == os.devnull:
        return []
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    folders = [*(Path(name, "pip") for name in shared), Path("/etc")]
    folders.append(Path("/Library/Application Support/pip"))
    if not os.path.exists(chosen):
        folders += [
            home / ".pip",
            Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "pip"),
        ]
        folders.append(home / "Library/Application Support/pip")
    files = [folder / "pip.conf" for folder in (*folders, Path(sys.prefix))]
    return [*files, Path(chosen)] if chosen else files
