"""Build a Lua plugin. The kernel cannot `require` packed files, so they go into main.lua."""

import re
from collections.abc import Iterable

from hmapdev.build.assets import asset_names
from hmapdev.build.builder import Builder, Output
from hmapdev.build.targets import LUA, Targets
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.manifest import MANIFEST
from hmapdev.families.lua.sources import MAIN, check_sources, module_names, read_sources

# Each file is a chunk of its own, so that an error names the author's file and line.
_LOADER = """
local function run(file, ...)
  return assert(loadstring(sources[file], "@" .. file))(...)
end
for name, file in pairs(modules) do
  package.preload[name] = function(...) return run(file, ...) end
end
package.preload.sdk = function() return sdk end
return run("main.lua", ...)
"""


class LuaBuilder(Builder):
    targets = (LUA, *Builder.targets)

    def own_files(self) -> Iterable[str]:
        return asset_names(self.project)

    def approved_files(self) -> Iterable[str]:
        is_inlined = any(name.endswith(".lua") for name in self.project.files.approved)
        return {*super().approved_files(), MAIN} if is_inlined else super().approved_files()

    def outputs(self, targets: Targets) -> list[Output]:
        sources = read_sources(self.project.files, self.report)
        check_sources(sources, self.report)
        part = self.sdk("lua")
        entries = [
            Entry(MANIFEST, self.project.manifest.plugin_json(MAIN, sdk=part and part.version)),
            Entry(MAIN, inline(sources).encode()),
            *self.own_entries(),
        ]
        return [Output(LUA, entries)]


def inline(sources: dict[str, str]) -> str:
    """One script that behaves as main.lua does among the other files."""
    if sources.keys() == {MAIN} and "require" not in sources[MAIN]:
        return sources[MAIN]
    lines = ["-- Built by hmapdev from the files below.", "local sources, modules = {}, {}"]
    for file, text in sorted(sources.items()):
        lines.append(f"sources[{_quoted(file)}] = {long_string(text)}")
    for name, file in module_names(sources).items():
        lines.append(f"modules[{_quoted(name)}] = {_quoted(file)}")
    return "\n".join(lines) + _LOADER


def long_string(text: str) -> str:
    """A literal that keeps `text` readable. Lua drops the line break after the opening bracket."""
    level = "=" * (max(map(len, re.findall(r"\](=*)", text)), default=0) + 1)
    return f"[{level}[\n{text}]{level}]"


def _quoted(text: str) -> str:
    escaped = (
        chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03}"
        for b in text.encode("utf-8", "replace")
    )
    return f'"{"".join(escaped)}"'
