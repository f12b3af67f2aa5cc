"""`hmapdev keygen`."""

from pathlib import Path
from typing import Annotated

import typer

from hmapdev.cli import output


def command(
    file: Annotated[
        Path, typer.Argument(help="The private key. The public one gets the suffix .pub.")
    ] = Path("hmapdev.key"),
    as_json: output.JsonOption = False,
) -> None:
    """Make an Ed25519 key pair for signing bundles."""
    from hmapdev.bundle.keys import generate_keys

    public = Path(f"{file}.pub")
    fingerprint = generate_keys(file, public).fingerprint
    if as_json:
        output.result_json({"private_key": file, "public_key": public, "fingerprint": fingerprint})
    else:
        output.result(f"Private key: {file}\nPublic key:  {public}\nFingerprint: {fingerprint}")
        output.note("Keep the private key secret, and out of version control.")
