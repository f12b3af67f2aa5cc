"""`hmapdev pack`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from hmapdev.base.errors import UsageError
from hmapdev.cli import output
from hmapdev.cli.progress import progress_bar


def command(
    source: Annotated[
        Path, typer.Argument(metavar="DIR|ZIP", help="A built plugin, with its plugin.json.")
    ],
    destination: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="By default, named after the plugin."),
    ] = None,
    encoding: Annotated[
        str, typer.Option(metavar="NAME", help="Of names in the zip: gbk for Chinese Windows.")
    ] = "utf-8",
    as_json: output.JsonOption = False,
) -> None:
    """Bundle a built plugin folder, or repair a hand-made zip. Nothing is compiled."""
    from hmapdev.bundle.filelist import SIGNATURE
    from hmapdev.bundle.pack import BuiltPlugin, plugin_folder
    from hmapdev.bundle.rules import human_size
    from hmapdev.bundle.writer import Writer

    try:
        "".encode(encoding)
    except (LookupError, UnicodeError):
        raise UsageError(f"unknown encoding {encoding!r}", hint="Try gbk or big5.") from None
    with plugin_folder(source, encoding) as root:
        plugin = BuiltPlugin(root, _Screen(root, destination))
        path = destination or Path()
        if path.is_dir():
            path /= plugin.file_name
            if path.exists() and path.samefile(source):
                raise UsageError(f"the bundle would replace {source}", hint="Name it with -o FILE.")
        if (root / SIGNATURE).exists():
            output.warning("the old signature was dropped", f"Run: hmapdev sign {path}")
        with progress_bar("Packing") as progress:
            written = plugin.write(Writer(source, progress), path)
    if as_json:
        output.result_json({**written._asdict(), "targets": plugin.record.targets})
    else:
        output.result(f"Packed {written.path} ({human_size(written.size)})")


class _Screen:
    """Holds back what a project would: secrets, and what `.hmapignore` lists."""

    def __init__(self, root: Path, destination: Path | None) -> None:
        from hmapdev.project import ignore, secrets

        self._secrets = secrets
        self._own = {str(root / ignore.HMAPIGNORE), destination and str(destination.resolve())}
        file = root / ignore.HMAPIGNORE
        lines = ignore.read_lines(file, file.name) if file.is_file() else []
        self._rules = ignore.Rules(ignore.translate(lines)) if lines else None
        self._named = {line[1:].strip("/") for line in lines if line.startswith("!")}

    def __call__(self, name: str, item: os.DirEntry[str]) -> bool:
        if item.path in self._own or (self._rules and self._rules.verdict(name, item.is_dir())):
            return False
        if name in self._named or not self._is_secret(item):
            return True
        hint = f"In .hmapignore, the line `{name}` silences this and `!{name}` ships the file."
        output.warning(f"{name}: left out as a secret", hint)
        return False

    def _is_secret(self, item: os.DirEntry[str]) -> bool:
        names = [item.name, *Path(item).resolve().parts[-1:]] if item.is_symlink() else [item.name]
        return any(map(self._secrets.is_secret_name, names)) or (
            item.is_file() and self._secrets.holds_private_key(item.path)
        )
