"""`hmapdev pack`."""

from pathlib import Path
from typing import Annotated

import typer

from hmapdev.base.errors import UsageError
from hmapdev.build.pack import BuiltPlugin, plugin_folder
from hmapdev.bundle.checksums import checksums_of, renew
from hmapdev.bundle.filelist import SIGNATURE
from hmapdev.bundle.rules import human_size
from hmapdev.bundle.writer import Writer
from hmapdev.cli import output
from hmapdev.cli.building import LargeOption
from hmapdev.cli.progress import progress_bar
from hmapdev.families.registry import private_files_in_bundle
from hmapdev.project.problems import Report


def command(
    source: Annotated[
        Path, typer.Argument(metavar="DIR|ZIP", help="A built plugin, with its plugin.json.")
    ],
    destination: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="By default, named after the plugin."),
    ] = None,
    encoding: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Of names in the zip: gbk for Chinese Windows."),
    ] = None,
    large: LargeOption = None,
    as_json: output.JsonOption = False,
) -> None:
    """Bundle a built plugin folder, or repair a hand-made zip. Nothing is compiled."""
    try:
        "".encode(encoding or "utf-8")
    except (LookupError, UnicodeError):
        raise UsageError(f"unknown encoding {encoding!r}", hint="Try gbk or big5.") from None
    with plugin_folder(source, encoding) as root:
        report = Report()
        plugin = BuiltPlugin(root, private_files_in_bundle, destination, report)
        for problem in report.warnings:
            output.warning(problem.headline, problem.hint)
        path = destination or Path()
        if path.is_dir():
            path /= plugin.file_name
            if path.exists() and path.samefile(source):
                raise UsageError(f"the bundle would replace {source}", hint="Name it with -o FILE.")
        if (root / SIGNATURE).exists():
            output.warning("the old signature was dropped", f"Run: hmapdev sign {path}")
        with progress_bar("Packing") as progress:
            written = plugin.write(Writer(source, progress, large=bool(large)), path)
    for checksum in checksums_of(written.path):
        renew(checksum, written.sha256)
    text = f"Packed {written.path} ({human_size(written.size)})"
    output.report({**written._asdict(), "targets": plugin.record.targets}, text, as_json)
