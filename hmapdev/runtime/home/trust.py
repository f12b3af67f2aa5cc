"""Whose bundles a home takes."""

from pathlib import Path

from hmapdev.base.errors import HmapError
from hmapdev.base.files import write_atomic
from hmapdev.bundle.filelist import FILE_LIST, SIGNATURE
from hmapdev.bundle.keys import PublicKey, load_public_key
from hmapdev.bundle.signing import signing_key
from hmapdev.runtime.home.folder import Home


def trust_key(home: Home, key_file: Path) -> None:
    """From now on, the home installs only what this or another trusted key has signed."""
    key = load_public_key(key_file)
    home.trusted.mkdir(exist_ok=True)
    write_atomic(home.trusted / f"{key.fingerprint}.pub", key_file.read_bytes())


def trusted_keys(home: Home) -> list[PublicKey]:
    return [load_public_key(path) for path in sorted(home.trusted.glob("*.pub"))]


def require_trusted_signer(home: Home, name: str, signer: str) -> None:
    trusted = [key.fingerprint for key in trusted_keys(home)]
    if trusted and signer not in trusted:
        found = f"is signed by the key {signer}" if signer else "is not signed"
        raise HmapError(
            f"{name} is not trusted: it {found}",
            hint=f"This home takes only bundles signed by a key in {home.trusted}.",
        )


def signer_of_folder(folder: Path) -> str:
    """The fingerprint of the key that signed an unpacked bundle's file list, if any did."""
    signature, file_list = folder / SIGNATURE, folder / FILE_LIST
    if not (signature.is_file() and file_list.is_file()):
        return ""
    key = signing_key(signature.read_bytes(), file_list.read_bytes(), signature)
    return key.fingerprint if key else ""
