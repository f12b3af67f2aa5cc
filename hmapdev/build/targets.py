"""Decide what to build from `--target` and the manifest."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from hmapdev.base.errors import HmapError, UsageError
from hmapdev.base.platforms import Platform, host_platform
from hmapdev.project.manifest import PLG_JSON
from hmapdev.project.problems import Report

ALL = tuple(Platform(os, arch) for os in ("linux", "darwin") for arch in ("amd64", "arm64"))
SOURCE, LUA, BUNDLE = "source", "lua", "bundle"

_NO_WINDOWS = "HomeAgent's protocol has no Windows port"
_USE_WSL = "Run HomeAgent under WSL2, and build for linux/amd64."


class Targets(NamedTuple):
    platforms: tuple[Platform, ...]
    merged: bool = False
    """Whether all platforms go into one bundle."""
    source: bool = False

    @property
    def groups(self) -> dict[str, tuple[Platform, ...]]:
        """Each bundle's target, and the platforms that it is for."""
        if self.merged and self.platforms:
            return {BUNDLE: self.platforms}
        return {str(platform): (platform,) for platform in self.platforms}


def file_name(plugin: str, target: str) -> str:
    return f"{plugin}_{target.replace('/', '_')}.{'zip' if target == SOURCE else 'hmap'}"


def split(listed: str | Sequence[str]) -> list[str]:
    text = listed if isinstance(listed, str) else ",".join(listed)
    return text.lower().replace(",", " ").split()


def refuse_windows(asked: Sequence[str]) -> None:
    for name in split(asked):
        if name.partition("/")[0] == "windows":
            raise HmapError(f"cannot build for {name}: {_NO_WINDOWS}", hint=_USE_WSL)


def choose(
    asked: Sequence[str],
    declared: str | Sequence[str],
    *,
    merged: bool,
    supported: Collection[str],
    report: Report,
) -> Targets:
    """`asked` replaces `declared`. With neither: this machine, or `all` if they are `merged`."""
    hint = f"Choose from: {', '.join(['all', 'native', *supported])}."
    aliases = {"all": [str(platform) for platform in ALL], "native": [str(host_platform())]}
    chosen: list[str] = []
    for name in split(declared):
        if name.partition("/")[0] == "windows":
            if not asked:
                why = f"{name} is skipped: {_NO_WINDOWS}"
                report.warning("target-skipped", why, file=PLG_JSON, field="targets", hint=_USE_WSL)
        elif name in aliases or name in supported:
            if not asked:
                chosen += aliases.get(name, [name])
        else:
            why = f"cannot build for {name}"
            report.error("target-unknown", why, file=PLG_JSON, field="targets", hint=hint)
    for name in split(asked):
        if name not in aliases and name not in supported:
            raise UsageError(f"cannot build this plugin for {name}", hint=hint)
        chosen += aliases.get(name, [name])
    chosen = chosen or aliases["all" if merged else "native"]
    # A Lua bundle runs anywhere, so any platform stands for it.
    names = [str(host_platform()) if name == LUA else name for name in chosen if name != SOURCE]
    platforms = tuple(Platform(*name.split("/")) for name in dict.fromkeys(names))
    return Targets(platforms, merged, SOURCE in chosen)
