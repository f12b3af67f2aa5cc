"""`hmapdev verify`."""

from pathlib import Path
from typing import Annotated

import typer

from hmapdev.cli import output
from hmapdev.cli.progress import progress_bar


def command(
    bundle: Annotated[Path, typer.Argument(help="A .hmap file.")],
    key: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Require a signature by this public key. Repeatable."),
    ] = None,
    as_json: output.JsonOption = False,
) -> None:
    """Find changed, added and removed files, and check the signature."""
    from hmapdev.bundle.signing import examine, load_public_key
    from hmapdev.bundle.violations import enforce

    trusted = [load_public_key(path) for path in key or ()]
    with progress_bar("Verifying") as progress:
        files, signer, violations = examine(bundle, trusted, progress)
    if as_json:
        output.result_json(
            {
                "path": bundle,
                "ok": not violations,
                "files": files,
                "signer": signer and signer.fingerprint,
                "trusted": signer in trusted,
                "problems": [violation._asdict() for violation in violations],
            }
        )
    enforce(violations, f"{bundle} failed verification")
    if not as_json:
        signature = f"signed by the key {signer.fingerprint}" if signer else "not signed"
        output.result(f"{bundle}: all {files:,} files are intact; {signature}")
    if signer and not trusted:
        output.note("Anyone can make a key. To check whose it is, add --key FILE.")
