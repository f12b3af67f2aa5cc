"""`hmapdev sign`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from hmapdev.base.errors import UsageError
from hmapdev.cli import output
from hmapdev.cli.progress import progress_bar


def command(
    bundles: Annotated[list[Path], typer.Argument(metavar="BUNDLE...", help="Signed in place.")],
    key: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The private key, unless HMAPDEV_SIGNING_KEY holds it."),
    ] = None,
    as_json: output.JsonOption = False,
) -> None:
    """Sign bundles. The kernel installs them as before."""
    from hmapdev.bundle.keys import KEY_VARIABLE, load_private_key, public_half
    from hmapdev.bundle.signing import sign

    if not key and not os.environ.get(KEY_VARIABLE):
        raise UsageError(
            "no signing key was given",
            hint=f"Use --key FILE, or put its text in {KEY_VARIABLE}. `hmapdev keygen` makes one.",
        )
    if "PRIVATE KEY" in str(key):  # An error about this "file" would print the key.
        raise UsageError("--key takes a file's name", hint=f"Give the text in {KEY_VARIABLE}.")
    private = load_private_key(key)
    signer = public_half(private).fingerprint
    signed = []
    for path in bundles:
        with progress_bar(f"Signing {path.name}") as progress:
            written = sign(path, private, progress)
        signed.append({**written._asdict(), "path": path})
        if not as_json:
            output.result(f"Signed {path} with the key {signer}")
    if as_json:
        output.result_json({"signer": signer, "bundles": signed})
