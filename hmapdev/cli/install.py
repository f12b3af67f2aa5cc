import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from hmapdev.base.errors import HmapError, UsageError, explained
from hmapdev.base.network import redact
from hmapdev.cli import destination, output, remote
from hmapdev.runtime.manage.client import Record

Source = TypeVar("Source", str, Path)


def command(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...",
            help="A bundle, a folder, URL[#sha256=HEX], git+URL[@REF] or NAME[==VERSION].",
        ),
    ],
    index: Annotated[
        str | None, typer.Option(metavar="URL|DIR", help="Look for the names here.")
    ] = None,
    switch_index: Annotated[
        bool, typer.Option("--switch-index", help="Replace a plugin that came from elsewhere.")
    ] = False,
    apart: Annotated[
        bool, typer.Option("--apart", help="Give a NoneBot plugin a process of its own.")
    ] = False,
    accept_signer: destination.AcceptSignerOption = False,
    no_snapshot: destination.NoSnapshotOption = False,
    to: remote.ToOption = None,
    target: destination.TargetOption = None,
    python: destination.PythonOption = None,
    home: remote.HomeOption = None,
    as_json: output.JsonOption = False,
) -> None:
    """Install or upgrade plugins in a home or a HomeAgent kernel."""
    others = [source for source in sources if not source.startswith("git+")]
    urls = [source for source in others if "://" in source]
    files = [source for source in others if source not in urls and _is_file(source)]
    names = [source for source in sources if source not in (*urls, *files)]
    paths = _in_order(list(map(Path, files)))
    host = destination.connect_to(
        to,
        home,
        accept_signer=accept_signer,
        no_snapshot=no_snapshot,
        target=target,
        python=python,
        makes_home=True,
    )

    def attempt(put: Callable[[Source], Record], source: Source) -> Record:
        try:
            return put(source)
        except (HmapError, OSError) as cause:
            if len(sources) == 1 or isinstance(cause, UsageError):
                raise
            error, name = explained(cause), redact(str(source))
            return {"name": name, "status": "failed", "error": error.message, "details": error.hint}

    def install() -> Iterator[Record]:
        yield from (attempt(host.install_url, url) for url in urls)
        if names:
            from hmapdev.index.fetching import index_address

            only = index_address(index) if index else ""
            delivery = host.delivery(only, may_switch=switch_index, apart=apart)
            for answer in delivery.install(names):
                if answer.get("status") == "failed" and os.path.isdir(answer["name"]):
                    answer["details"] += f"\nFor the folder: hmapdev install ./{answer['name']}"
                yield answer
        yield from (attempt(host.install_file, path) for path in paths)

    destination.show(install(), as_json=as_json, single=len(sources) == 1 and not names)


def _is_file(source: str) -> bool:
    """A folder that happens to have a plugin's name does not hide the plugin."""
    if "==" in source and not os.path.exists(source):
        return False
    return (
        "/" in source or source in (".", "..") or source.endswith(".hmap") or os.path.isfile(source)
    )


def _in_order(bundles: list[Path]) -> list[Path]:
    """Each after those that it requires."""
    if len(bundles) < 2:
        return bundles
    from hmapdev.bundle.reader import open_bundle
    from hmapdev.runtime.supervise.ordering import in_waves

    manifests, requires = {}, {}
    for path in bundles:
        # Installing it will report the problem.
        with suppress(HmapError, OSError), open_bundle(path) as bundle:
            manifests[path] = bundle.manifest
            requires[bundle.manifest.name] = bundle.requires
    # `dist/*.hmap` may match a stale bundle, and the order of names must not pick the version.
    for (path, one), (other_path, other) in combinations(manifests.items(), 2):
        if one.name == other.name and one.version != other.version:
            raise HmapError(
                f"{path} and {other_path} are versions {one.version} and {other.version} "
                f"of {one.name}",
                hint="Name only the one to install.",
            )
    waves, _ = in_waves(requires)
    turn = {name: number for number, wave in enumerate(waves) for name in wave}
    names = {path: manifest.name for path, manifest in manifests.items()}
    return sorted(bundles, key=lambda path: turn.get(names.get(path, ""), len(waves)))
