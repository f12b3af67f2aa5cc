"""`hmapdev sdk`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hmapdev.base.errors import UsageError
from hmapdev.cli import output
from hmapdev.cli.output import JsonOption
from hmapdev.cli.progress import progress_bar
from hmapdev.sdk import changes, store
from hmapdev.sdk.remote import REMOTE_VARIABLE, Remote, Remotes

command = typer.Typer(help="Manage the store of SDK versions.", no_args_is_help=True)

VersionArgument = Annotated[str, typer.Argument(help="A version, such as v1.2.0.")]
RemoteOption = Annotated[
    str | None,
    typer.Option(envvar=REMOTE_VARIABLE, metavar="URL", help="A mirror of upstream's repository."),
]


def _describe(sdk: store.Sdk) -> dict[str, Any]:
    origin = sdk.origin()
    return {
        "name": sdk.name,
        "version": sdk.version,
        "active": sdk == store.active(),
        "languages": [language for language in store.LANGUAGES if sdk.part(language)],
        "origin": origin.get("source", "unknown") if sdk.installed else "built in",
        "built_in": bool(sdk.built_in),
        "sha256": origin.get("sha256"),
        "commit": origin.get("commit"),
        "path": sdk.folder,
    }


@command.command("list")
def list_versions(as_json: JsonOption = False) -> None:
    """List the versions, with their languages and origins. A star marks the active one."""
    versions = [_describe(sdk) for sdk in store.available()]
    if as_json:
        output.result_json(versions)
        return
    rows = [
        (f"{'*' if v['active'] else ' '} {v['name']}", ", ".join(v["languages"]), v["origin"])
        for v in versions
    ]
    output.table(("  Version", "Languages", "Origin"), rows)


@command.command()
def current(as_json: JsonOption = False) -> None:
    """Print the active version."""
    sdk = store.active()
    output.report(_describe(sdk), sdk.name, as_json)


@command.command()
def path(as_json: JsonOption = False) -> None:
    """Print the active version's folder."""
    sdk = store.active()
    output.report(_describe(sdk), str(sdk.folder), as_json)


@command.command()
def latest(remote: RemoteOption = None, as_json: JsonOption = False) -> None:
    """Print the newest release that can be downloaded."""
    remotes = Remotes(remote)
    name = remotes.ask(Remote.latest)
    for warning in remotes.warnings:
        output.warning(warning)
    output.report({"name": name, "version": store.bare(name)}, name, as_json)


@command.command()
def install(
    version: Annotated[str | None, typer.Argument(help="A version, a branch or 'latest'.")] = None,
    source: Annotated[
        Path | None,
        typer.Option("--from", metavar="DIR|ARCHIVE", help="Install a local copy, and use it."),
    ] = None,
    sha256: Annotated[
        str | None, typer.Option("--sha256", metavar="HEX", help="The archive's expected digest.")
    ] = None,
    remote: RemoteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Download a version, or install one from a folder or an archive."""
    from hmapdev.sdk.install import download, install_from

    # An empty value is usually an unset variable, and must not turn the check off.
    if sha256 is not None and len(sha256) != 64:
        raise UsageError("--sha256 takes 64 hexadecimal digits")
    if source:
        sdk, is_new, warnings = install_from(source, version, sha256)
    elif version:
        with progress_bar("Downloading") as progress:
            sdk, is_new, warnings = download(version, Remotes(remote), sha256, progress)
    else:
        raise UsageError("no version was given", hint="For example: hmapdev sdk install latest")
    for warning in warnings:
        output.warning(warning)
    shown = sdk.name if sdk.is_release else f"{sdk.name}, version {sdk.version}"
    output.report(
        _describe(sdk), f"{'Installed' if is_new else 'Already installed:'} SDK {shown}", as_json
    )
    if sdk != store.active():
        output.note(f"To make it the active one, run: hmapdev sdk use {sdk.name}")


@command.command()
def use(version: VersionArgument, as_json: JsonOption = False) -> None:
    """Make a version the active one, for new projects and those without a pin."""
    sdk = changes.use(version)
    output.report(_describe(sdk), f"Using SDK {sdk.name}", as_json)


@command.command()
def remove(version: VersionArgument, as_json: JsonOption = False) -> None:
    """Delete an installed version."""
    removed, active = changes.remove(version).name, store.active().name
    text = f"Removed SDK {removed}; the active one is {active}"
    output.report({"removed": removed, "active": active}, text, as_json)
