"""Run `go build` for several platforms at once."""

import hashlib
import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from hmapdev.base import cache
from hmapdev.base.errors import HmapError
from hmapdev.base.files import locked
from hmapdev.base.platforms import Platform
from hmapdev.build.builder import Options
from hmapdev.families.go.overlay import Overlay


def find_go() -> str:
    if go := shutil.which("go"):
        return go
    raise HmapError(
        "Go plugins need `go`, which is not on PATH", hint="Install it from https://go.dev/dl/"
    )


def compile_all(
    go: str, root: Path, overlay: Overlay, platforms: Sequence[Platform], options: Options
) -> dict[Platform, bytes]:
    """Each platform's binary. They are kept, because Go links again only if its output is stale."""
    work = cache.section("go") / hashlib.sha256(os.fsencode(root)).hexdigest()[:32]
    work.mkdir(parents=True, exist_ok=True, mode=0o700)
    # -modfile cannot be used in a workspace.
    environment = os.environ | {"CGO_ENABLED": "0", "GOWORK": "off", "GO111MODULE": "on"}
    environment["PWD"] = str(root)
    if options.offline:
        environment["GOPROXY"] = "off"
    kept = {platform: work / "-".join(platform) for platform in platforms}
    if fresh := [str(platform) for platform in platforms if not kept[platform].exists()]:
        options.notify(f"Compiling for {', '.join(fresh)}")
    with locked(work), ExitStack() as stack:
        for abandoned in work.glob("*.tmp"):
            abandoned.unlink(missing_ok=True)
        command = [go, "build", "-trimpath", "-buildvcs=false", *_lay_out(overlay, root, work)]
        running = []
        for platform in platforms:
            # Go would take a half-written binary for current, so only a finished one is kept.
            draft = kept[platform].with_suffix(f".{os.getpid()}.tmp")
            with suppress(FileNotFoundError):
                kept[platform].rename(draft)
            process = subprocess.Popen(
                [*command, "-o", draft],
                cwd=root,
                env=environment | {"GOOS": platform.os, "GOARCH": platform.arch},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
            stack.callback(draft.unlink, missing_ok=True)
            stack.enter_context(process)
            stack.callback(process.kill)
            running.append((platform, process, draft))
        failures: dict[str, list[str]] = {}
        for platform, process, draft in running:
            said = process.communicate()[0].decode("utf-8", "replace")
            if process.returncode:
                failures.setdefault(_in_authors_terms(said, root, work), []).append(str(platform))
            else:
                draft.rename(kept[platform])
        if failures:
            failed = ", ".join(name for names in failures.values() for name in names)
            raise HmapError(f"go build failed for {failed}", hint="\n".join(failures))
        binaries = {platform: path.read_bytes() for platform, path in kept.items()}
    cache.prune(grown_by=sum(map(len, binaries.values())) if fresh else 0)
    return binaries


def _lay_out(overlay: Overlay, root: Path, work: Path) -> list[str]:
    """Write the overlay into `work`, and return the options that apply it."""
    sources: dict[str, Path | str] = {**dict.fromkeys(overlay.hidden, ""), **overlay.sdk_files}
    for name, content in overlay.generated.items():
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_bytes(content)
        sources[name] = work / name
    replace = {str(root / name): str(source) for name, source in sources.items()}
    listing = json.dumps({"Replace": replace}, ensure_ascii=False)
    (work / "overlay.json").write_text(listing, "utf-8", "surrogateescape")
    options = [f"-modfile={work}/go.mod", f"-overlay={work}/overlay.json"]
    # Our go.mod reaches vendor/ by replacements. Elsewhere the option only hides Go's advice.
    if (root / "vendor").is_dir():
        options.append("-mod=readonly")
    return options


def _in_authors_terms(text: str, root: Path, work: Path) -> str:
    """Go names its copy of go.mod by whichever path is shorter."""
    return text.replace(f"{os.path.relpath(work, root)}/", "").replace(f"{work}/", "").strip()
