"""Build a Go plugin: one binary per platform, around the SDK's `main`."""

from collections.abc import Iterable

from hmapdev.base.errors import HmapError
from hmapdev.build.assets import asset_names
from hmapdev.build.builder import Builder, Output
from hmapdev.build.targets import Targets
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.manifest import BINARY, MANIFEST
from hmapdev.families.go.compiler import compile_all, find_go
from hmapdev.families.go.missing import later_sdk_hint
from hmapdev.families.go.overlay import make_overlay
from hmapdev.families.go.privacy import screen_compiled_files
from hmapdev.families.go.upstream import GoSdk, open_sdk
from hmapdev.sdk import store


class GoBuilder(Builder):
    targets = (
        *Builder.targets,
        *("freebsd/amd64", "freebsd/arm64"),
        *("linux/386", "linux/arm", "linux/loong64", "linux/riscv64"),
    )

    def own_files(self) -> Iterable[str]:
        return asset_names(self.project)

    def outputs(self, targets: Targets) -> list[Output]:
        screen_compiled_files(self.project)
        assets, part, go = self.own_entries(), self.find_sdk("go"), find_go()
        if not part:
            return []
        with self.report.catching("sdk"):
            sdk = open_sdk(part)
            with self.report.catching("build"):
                return self._compile(go, sdk, targets, assets)
        return []

    def _compile(self, go: str, sdk: GoSdk, targets: Targets, assets: list[Entry]) -> list[Output]:
        overlay = make_overlay(self.project, sdk, self.options.replaces)
        if overlay is None:
            return []
        try:
            binaries = compile_all(go, self.project.root, overlay, targets.platforms, self.options)
        except HmapError as error:
            hint = f"{error.hint}\n{later_sdk_hint(error.hint, sdk)}".strip()
            raise HmapError(error.message, hint=hint) from None
        self.advise_pin(store.Part(sdk.version, sdk.folder))
        used = [Entry(name, path) for name, path in overlay.sdk_files.items()]
        outputs = []
        for target, platforms in targets.groups.items():
            systems = sorted({platform.os for platform in platforms if targets.merged})
            manifest = self.project.manifest.plugin_json(BINARY, sdk=sdk.version, platforms=systems)
            entries = [Entry(MANIFEST, manifest), *assets]
            for platform in platforms:
                name = ".".join((BINARY, *platform)) if targets.merged else BINARY
                entries.append(Entry(name, binaries[platform], executable=True))
            outputs.append(Output(target, entries, platforms, used))
        return outputs
