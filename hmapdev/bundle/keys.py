"""Ed25519 keys, in the PEM files that OpenSSL also reads. `cryptography` is imported on use."""

import hashlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hmapdev.base.errors import HmapError
from hmapdev.base.files import write_atomic
from hmapdev.base.text import decode_as_saved

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

KEY_VARIABLE = "HMAPDEV_SIGNING_KEY"
_LARGEST_KEY_FILE = 64 << 10


class PublicKey(NamedTuple):
    raw: bytes

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.raw).hexdigest()[:32]


def public_half(key: "Ed25519PrivateKey") -> PublicKey:
    return PublicKey(key.public_key().public_bytes_raw())


def generate_keys(private_path: Path, public_path: Path) -> PublicKey:
    """Write a new pair. Neither file may exist."""
    from cryptography.hazmat.primitives import serialization as formats
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    key, pem = Ed25519PrivateKey.generate(), formats.Encoding.PEM
    private = key.private_bytes(pem, formats.PrivateFormat.PKCS8, formats.NoEncryption())
    public = key.public_key().public_bytes(pem, formats.PublicFormat.SubjectPublicKeyInfo)
    _create(private_path, private, 0o600)
    try:
        _create(public_path, public, 0o644)
    except BaseException:
        private_path.unlink()
        raise
    return public_half(key)


def _create(path: Path, data: bytes, mode: int) -> None:
    try:
        path.touch(mode, exist_ok=False)
    except FileExistsError:
        raise HmapError(
            f"{path} already exists, and a key is never overwritten",
            hint="Choose another name: hmapdev keygen FILE",
        ) from None
    try:
        write_atomic(path, data, mode=mode)
    except BaseException:
        path.unlink()
        raise


def load_public_key(path: Path) -> PublicKey:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
    from cryptography.hazmat.primitives.serialization import load_pem_public_key

    try:
        key = load_pem_public_key(_read_pem(path))
    except (HmapError, ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise HmapError(
            f"{path} is not an Ed25519 public key in PEM form",
            hint="Give the .pub file that `hmapdev keygen` wrote.",
        )
    return PublicKey(key.public_bytes_raw())


def load_private_key(path: Path | None) -> "Ed25519PrivateKey":
    """The key in the file, or without one, in the environment."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        pem = _read_pem(path) if path else os.fsencode(os.environ.get(KEY_VARIABLE, ""))
        key = load_pem_private_key(pem, password=None)
    except (HmapError, ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise HmapError(
            f"{path or KEY_VARIABLE} does not hold an unencrypted Ed25519 private key in PEM form",
            hint="Give the private key that `hmapdev keygen` wrote.",
        )
    return key


def _read_pem(path: Path) -> bytes:
    with path.open("rb") as file:
        return decode_as_saved(file.read(_LARGEST_KEY_FILE), path, "replace").encode()
