"""Recognise files that must not be published."""

import re

_NAMES = frozenset(
    {".netrc", ".pypirc", ".npmrc", ".git-credentials", ".ssh", ".aws"}
    | {"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"}
)
_ENDINGS = (".env", ".key", ".p12", ".pfx", ".ppk", ".jks")
# The body tells a key from code that only mentions the heading.
_KEY = re.compile(rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----[\s\S]{0,200}?[A-Za-z0-9+/]{40}")
_HEAD_SIZE = 64 * 1024


def is_secret_name(base: str) -> bool:
    base = base.lower()
    return base in _NAMES or base.startswith((".env", "secrets.json")) or base.endswith(_ENDINGS)


def holds_private_key(path: str) -> bool:
    with open(path, "rb", buffering=0) as file:
        head = file.read(_HEAD_SIZE)
    is_utf16 = head.startswith((b"\xff\xfe", b"\xfe\xff"))
    return _KEY.search(head.replace(b"\0", b"") if is_utf16 else head) is not None
