from pathlib import Path
from typing import Annotated

import typer

from hmapdev.base.errors import UsageError
from hmapdev.cli import output


def command(
    to: Annotated[Path, typer.Option(metavar="DIR", help="The index. It is made if need be.")],
    bundles: Annotated[
        list[Path] | None, typer.Argument(metavar="[BUNDLE]...", help="What to add.")
    ] = None,
    yank: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME==VERSION", help="Keep it from being chosen, except by ==."),
    ] = None,
    unyank: Annotated[
        list[str] | None, typer.Option(metavar="NAME==VERSION", help="Offer it again.")
    ] = None,
    tag: Annotated[
        str | None, typer.Option(metavar="VERSION", help="Refuse a bundle of any other version.")
    ] = None,
    accept_signer: Annotated[
        bool, typer.Option("--accept-signer", help="Allow another key than last time, or none.")
    ] = False,
    as_json: output.JsonOption = False,
) -> None:
    """Add bundles to an index, a folder that any web server can serve."""
    marks = dict.fromkeys(yank or (), True) | dict.fromkeys(unyank or (), False)
    if bool(bundles) == bool(marks):
        raise UsageError("give either bundles, or --yank or --unyank")
    if bundles:
        _publish(bundles, to, tag, accept_signer, as_json)
        return
    from hmapdev.index.publishing import set_yanked

    set_yanked(to, marks)
    lines = [f"{'yanked' if mark else 'unyanked'} {release}" for release, mark in marks.items()]
    records = [{"release": release, "yanked": mark} for release, mark in marks.items()]
    output.report(records, "\n".join(lines), as_json)


def _publish(
    bundles: list[Path], to: Path, tag: str | None, accept_signer: bool, as_json: bool
) -> None:
    import msgspec

    from hmapdev.index.publishing import publish

    results = publish(bundles, to, tag, accept_signer=accept_signer)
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
        where += " (yanked)" if release.yanked else ""
        verb = "published" if is_new else "already there:"
        output.result(f"{verb} {name} {release.version} for {where}")
    if not all(release.signer for _, release, _ in results):
        output.warning("a bundle is not signed", "`hmapdev sign` lets users know that it is yours.")
