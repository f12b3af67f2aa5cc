from pathlib import Path
from typing import Annotated

import typer

from hmapdev.cli import output


def command(
    bundles: Annotated[list[Path], typer.Argument(metavar="BUNDLE...", help="What to add.")],
    to: Annotated[Path, typer.Option(metavar="DIR", help="The index. It is made if need be.")],
    tag: Annotated[
        str | None, typer.Option(metavar="VERSION", help="Refuse a bundle of any other version.")
    ] = None,
    as_json: output.JsonOption = False,
) -> None:
    """Add bundles to an index, a folder that any web server can serve."""
    import msgspec

    from hmapdev.index.publishing import publish

    results = publish(bundles, to, tag)
    if as_json:
        output.result_json(
            [
                {"name": name, "new": is_new, **msgspec.to_builtins(release)}
                for name, release, is_new in results
            ]
        )
        return
    # A pure Python plugin's bundles for several targets are one and the same file.
    shown = set()
    for name, release, is_new in results:
        if release.sha256 in shown:
            continue
        shown.add(release.sha256)
        where = ", ".join(release.platforms) or "any platform"
        verb = "published" if is_new else "already there:"
        output.result(f"{verb} {name} {release.version} for {where}")
    if not all(release.signer for _, release, _ in results):
        output.warning("a bundle is not signed", "`hmapdev sign` lets users know that it is yours.")
