"""The commands that make keys, sign bundles and verify them."""

import os
from pathlib import Path
from typing import Annotated

import typer

from hmapdev.base.errors import UsageError
from hmapdev.cli import output
from hmapdev.cli.progress import progress_bar


def keygen(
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


def sign(
    bundles: Annotated[list[Path], typer.Argument(metavar="BUNDLE...", help="Signed in place.")],
    key: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The private key, unless HMAPDEV_SIGNING_KEY holds it."),
    ] = None,
    as_json: output.JsonOption = False,
) -> None:
    """Sign bundles. The kernel installs them as before."""
    from hmapdev.bundle import signing
    from hmapdev.bundle.keys import KEY_VARIABLE, load_private_key, public_half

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
            written = signing.sign(path, private, progress)
        signed.append({**written._asdict(), "path": path})
        if not as_json:
            output.result(f"Signed {path} with the key {signer}")
    if as_json:
        output.result_json({"signer": signer, "bundles": signed})


def verify(
    bundle: Annotated[Path, typer.Argument(help="A .hmap file.")],
    key: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Require a signature by this public key. Repeatable."),
    ] = None,
    as_json: output.JsonOption = False,
) -> None:
    """Find changed, added and removed files, and check the signature."""
    from hmapdev.bundle.keys import load_public_key
    from hmapdev.bundle.signing import examine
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
