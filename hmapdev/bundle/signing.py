"""Sign and verify bundles. The signature covers the file list, which covers everything else."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hmapdev.base.digests import sha256_of
from hmapdev.base.documents import parse_versioned
from hmapdev.base.errors import HmapError
from hmapdev.base.files import locked
from hmapdev.base.progress import Progress
from hmapdev.bundle import launcher
from hmapdev.bundle.checksums import Checksum, checksums_of, renew
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.filelist import FILE_LIST, FORMAT, SIGNATURE, Record
from hmapdev.bundle.keys import PublicKey, public_half
from hmapdev.bundle.manifest import BINARY
from hmapdev.bundle.reader import Bundle, open_bundle
from hmapdev.bundle.violations import Violation, enforce

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    from hmapdev.bundle.writer import Writer, Written

# Signed before the file list, so that a signature made for another purpose is no use here.
_PURPOSE = b"hmap file list\n"
_REBUILD = "Build it again. If the edit is your own, `hmapdev pack` makes a new bundle of it."


class SignerChangedError(HmapError):
    def __init__(self, name: str, known: str, offered: str) -> None:
        now = f"is signed by {offered}" if offered else "is not signed"
        super().__init__(
            f"{name} was signed by the key {known}, and this bundle {now}",
            hint="If you expected that, run `hmapdev install` with --accept-signer.",
        )


class Verdict(NamedTuple):
    files: int
    signer: PublicKey | None
    violations: list[Violation]


def examine(
    path: Path, trusted: Sequence[PublicKey] = (), progress: Progress | None = None
) -> Verdict:
    """Find all that is wrong. Given keys, it is wrong unless one of them has signed."""
    with open_bundle(path) as bundle:
        signer, found = _check_signature(bundle, trusted)
        found += bundle.differences(bundle.digests(progress)) + bundle.violations()
        if bundle.file_list is None:
            message = "it has no file list, like every bundle from upstream's tool"
            hint = "Changes to it cannot be found. `hmapdev pack` and `hmapdev sign` add the list."
            found.append(Violation("no-file-list", "", message, hint))
        return Verdict(len(bundle.members), signer, found)


def require_valid_signature(bundle: Bundle) -> None:
    """Check any signature alone; the caller compares the files with their list."""
    enforce(_check_signature(bundle, ())[1], f"{bundle.path} was altered after it was signed")


def _check_signature(
    bundle: Bundle, trusted: Sequence[PublicKey]
) -> tuple[PublicKey | None, list[Violation]]:
    if bundle.signature_data is None:
        hint = "Its author signs it with `hmapdev sign`."
        return None, [Violation("unsigned", "", "it is not signed", hint)] if trusted else []
    if (key := signer_of(bundle)) is None:
        return None, [Violation("signature-invalid", SIGNATURE, "does not match the file list")]
    if trusted and key not in trusted:
        message = f"it is signed by the key {key.fingerprint}, which is not a trusted one"
        return key, [Violation("signer-untrusted", "", message)]
    return key, []


def signer_of(bundle: Bundle) -> PublicKey | None:
    """The key that signed the file list, or None if there is no valid signature."""
    if bundle.signature_data is None or bundle.file_list_data is None:
        return None
    return signing_key(bundle.signature_data, bundle.file_list_data, f"{bundle.path}: {SIGNATURE}")


def signing_key(signature_data: bytes, file_list: bytes, source: object) -> PublicKey | None:
    """As `signer_of`, given the two files. `source` names the first in errors."""
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    fields = parse_versioned(signature_data, source, FORMAT)
    try:
        key, signature = bytes.fromhex(fields["key"]), bytes.fromhex(fields["ed25519"])
        Ed25519PublicKey.from_public_bytes(key).verify(signature, _PURPOSE + file_list)
    except (KeyError, TypeError, ValueError, InvalidSignature):
        return None
    # Nothing signs the signature file, so it must have no room for anything else.
    return PublicKey(key) if signature_data == _encode(key, signature) else None


def _encode(key: bytes, signature: bytes) -> bytes:
    return json.dumps({"format": FORMAT, "key": key.hex(), "ed25519": signature.hex()}).encode()


def sign(path: Path, key: "Ed25519PrivateKey", progress: Progress | None = None) -> "Written":
    """Rewrite the bundle with a signature, in place of any earlier one.

    It is refused if anything in or beside it shows that it has changed since it was made.
    """
    from hmapdev.bundle.writer import Plan, Writer

    def signer(file_list: bytes) -> bytes:
        return _encode(public_half(key).raw, key.sign(_PURPOSE + file_list))

    writer, real_path = Writer(path, progress, large=True), path.resolve()
    with open_bundle(path) as bundle, locked(real_path.parent):
        entries = [
            Entry(name, bundle.read(name), member.executable)
            for name, member in bundle.members.items()
            if name not in (FILE_LIST, SIGNATURE)
        ]
        sums = [each for place in {path.absolute(), real_path} for each in checksums_of(place)]
        signs = bundle.differences(writer.digests(entries)) or _other_signs(bundle, entries, writer)
        enforce(signs or _contradicted(path, sums), f"{path} was altered after its build")
        record = bundle.file_list.record if bundle.file_list else Record()
        (written,) = writer.write_all([Plan(real_path, entries, record, signer)])
        for checksum in sums:
            renew(checksum, written.sha256)
    return written


def _other_signs(bundle: Bundle, entries: Sequence[Entry], writer: "Writer") -> list[Violation]:
    """What gives an edit away even if the file list was deleted, or rewritten to fit."""
    if bundle.signature_data is not None and signer_of(bundle) is None:
        return [Violation("signature-invalid", SIGNATURE, "does not match the files", _REBUILD)]
    script = next((entry.read() for entry in entries if entry.name == BINARY), b"")
    if launcher.is_script(script):
        digest = writer.digest([entry for entry in entries if entry.name != BINARY])
        if launcher.with_digest(script, digest).read() != script:
            return [Violation("file-changed", BINARY, "was made for other files", _REBUILD)]
    return []


def _contradicted(path: Path, sums: Sequence[Checksum]) -> list[Violation]:
    actual = sha256_of(path) if sums else ""
    hint = "Build it again. If you replaced it yourself, delete that line."
    return [
        Violation("checksum-differs", str(file), f"line {line} has another checksum for it", hint)
        for file, line, digest in sums
        if digest != actual
    ]
