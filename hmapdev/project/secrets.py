"""Recognise a secret by a file's name or content. A rule is narrow, so that a finding is real."""

import re
from typing import NamedTuple

from hmapdev.base.found import File
from hmapdev.project.ignore import VERSION_CONTROL

_NAMES = VERSION_CONTROL | {
    *(".netrc", ".pypirc", ".npmrc", ".git-credentials", ".ssh", ".aws"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"),
}
_ENDINGS = (".env", ".key", ".p12", ".pfx", ".ppk", ".jks")
_BEGINNINGS = (".env", "secrets.json")
_STORE_BEGINNINGS = (".", "secret", "cred", "client_", "access_", "auth_", "token", "cookie", "api")
# With the marks that people and file managers give a copy.
_STORE = (
    r"\.?(?:secrets?|credentials?|client_secrets?|(?:access_|auth_)?token|cookies?|api[-_]?keys?)"
    r"(?:[-_. (]+(?:bak|backup|old|local|dev|prod|copy|副本|\d+)\)?)*+"
    r"\.(?:json|toml|ya?ml|ini|cfg|conf|txt|pickle|pkl)(?:\.(?!example|sample|template).*)?"
)

# Patterns on content stay text, since most builds never need them compiled.
_TOKEN_FORMS = {
    "a model provider's key": (
        rb"sk-(?:proj|svcacct|admin|ant|or-v1)-[\w-]{20,}|sk-[A-Za-z0-9]{32,}"
        rb"|(?:gsk_|xai-)[A-Za-z0-9]{48,}|hf_[A-Za-z0-9]{34,}"
    ),
    "a GitHub or GitLab token": rb"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{50,}|glpat-[\w-]{20,}",
    "a cloud key": rb"(?:AIza[\w-]{35}|AKIA[A-Z0-9]{16})\b|(?:AKID|LTAI)[A-Za-z0-9]{20,}",
    "a Slack token": rb"xox[abpr]-[0-9]{8,}-[\w-]{20,}",
    "a package registry's token": rb"pypi-AgE[\w-]{50,}|npm_[A-Za-z0-9]{36}",
}
_TOKEN_BEGINNINGS = (
    *(b"sk-", b"gsk_", b"xai-", b"hf_", b"gh", b"github_", b"glpat-"),
    *(b"AIza", b"AKI", b"LTAI", b"xox", b"pypi-", b"npm_"),
)
# Every token is one long word. Finding those first is much faster than a regex's search.
_WORD_BYTES = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
_WORDS_AS_MARKS = bytes(ord("w") if byte in _WORD_BYTES else ord(" ") for byte in range(256))
_LONG_WORD = b"w" * 20

# The body tells a key from code that only mentions the heading.
_PRIVATE_KEY = (
    rb"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?s:.){0,200}?[A-Za-z0-9+/]{40}"
)
_COOKIE_JAR = rb"(?:Netscape|# ) ?HTTP Cookie File\r?\n|#LWP-Cookies-"
# Each choice starts with a plain letter, which lets `re` skip the places that have none of them.
_SETTING = (
    rb"(?:a(?:pi|pp|ccess)[-_]?key|private[-_]?key|secret(?:[-_]?key)?"
    rb"|token|passw(?:or)?d|cookie|sessdata)s?"
    rb"""["']?[ \t]{0,9}[:=][ \t\[]{0,9}["']?([!#-&(-~]{8,})"""
)
_URL_PASSWORD = rb"://[\w.%-]{0,64}:([^\s/@:\"']{4,200})@"
_PLACEHOLDER = rb"(?i)x{5}|\*{3}|\.{3}|your|example|placeholder|change[-_]?me|^[$<{\[%]|://"
_SETTINGS_ENDINGS = (".toml", ".json", ".yaml", ".yml", ".ini", ".cfg", ".conf", ".properties")

_HEAD_SIZE = 64 << 10
_TEXT_SIZE = 4 << 20


class Secret(NamedTuple):
    kind: str
    line: int


def is_secret_name(base: str) -> bool:
    base = base.lower()
    if base in _NAMES or base.startswith(_BEGINNINGS) or base.endswith(_ENDINGS):
        return True
    return base.startswith(_STORE_BEGINNINGS) and re.fullmatch(_STORE, base) is not None


def find_secret(name: str, file: File) -> Secret | None:
    """The first that shows in the start of the file: 4 MiB of text, or 64 KiB of anything else."""
    data = file.read(_HEAD_SIZE)
    is_utf16 = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    if len(data) == _HEAD_SIZE and (is_utf16 or b"\0" not in data):
        data = file.read(_TEXT_SIZE)
    if is_utf16:
        data = data.decode("utf-16", "replace").encode()
    found = _token_in(data) or _key_or_cookies_in(data)
    if not found and name.endswith(_SETTINGS_ENDINGS):
        found = _password_in(data[:_HEAD_SIZE], _SETTING, _URL_PASSWORD)
    if not found and _is_package_list(name):
        found = _password_in(data, _URL_PASSWORD)
    if not found:
        return None
    kind, offset = found
    return Secret(kind, data.count(b"\n", 0, offset) + 1)


def _is_package_list(name: str) -> bool:
    if name.endswith((".txt", ".in")):
        return "requirements" in name or "constraints" in name
    return name.endswith(("Pipfile", ".lock"))


def _token_in(data: bytes) -> tuple[str, int] | None:
    marks = data.translate(_WORDS_AS_MARKS)
    start = marks.find(_LONG_WORD)
    while start >= 0:
        if data.startswith(_TOKEN_BEGINNINGS, start):
            for kind, form in _TOKEN_FORMS.items():
                token = re.compile(form).match(data, start)
                if token and not _is_placeholder(token[0]):
                    return kind, start
        start = marks.find(_LONG_WORD, marks.find(b" ", start))
    return None


def _key_or_cookies_in(data: bytes) -> tuple[str, int] | None:
    if b"PRIVATE KEY" in data and (key := re.search(_PRIVATE_KEY, data)):
        return "a private key", key.start()
    if data.startswith(b"#") and b"Cookie" in data[:40] and re.search(_COOKIE_JAR, data[:40]):
        return "a browser's cookies", 0
    return None


def _password_in(data: bytes, *forms: bytes) -> tuple[str, int] | None:
    data = data.lower()
    for form in forms:
        for found in re.finditer(form, data):
            value = found[1]
            looks_generated = re.search(rb"[0-9]", value) and re.search(rb"[a-z]", value)
            if looks_generated and not _is_placeholder(value):
                return "a password or a key", found.start()
    return None


def _is_placeholder(value: bytes) -> bool:
    """A long random token may well hold a short word by chance, but hardly one of these."""
    return re.search(_PLACEHOLDER, value) is not None
