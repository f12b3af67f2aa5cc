"""Find the settings of pip and uv that say where packages are and how to reach them.

The rest are left behind: an override or a link mode would make a bundle differ from its lock.
"""

import configparser
import json
import os
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from hmapdev.base.errors import HmapError
from hmapdev.base.logins import login_for
from hmapdev.base.text import decode_text

_UV_VARIABLES = re.compile(
    r"UV_(INDEX\w*|DEFAULT_INDEX|EXTRA_INDEX_URL|FIND_LINKS|OFFLINE|INSECURE_HOST|NATIVE_TLS"
    r"|SYSTEM_CERTS|TLS_\w+|KEYRING_PROVIDER|CREDENTIALS_DIR|HTTP_\w+|REQUEST_TIMEOUT"
    r"|CONCURRENT_DOWNLOADS|CACHE_DIR)"
)
_UV_PLACES = ("index", "index-url", "extra-index-url", "find-links", "cache-dir")
_UV_KEYS = {
    *_UV_PLACES,
    *("no-index", "index-strategy", "offline", "keyring-provider", "allow-insecure-host"),
    *("native-tls", "system-certs", "http-proxy", "https-proxy", "no-proxy"),
    "concurrent-downloads",
}
_PIP_AS_VARIABLES = {
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "proxy": "ALL_PROXY",
}


class IndexSettings(NamedTuple):
    variables: dict[str, str]
    """The whole environment to run uv in."""
    uv_toml: str
    source_lines: list[str]
    """From pip, for a requirements file: that hides passwords, and lets uv's settings win."""
    has_extra_indexes: bool
    """Whether pip has any."""


def index_settings(root: Path) -> IndexSettings:
    pip = _pip_settings()
    variables = {name: pip[key] for key, name in _PIP_AS_VARIABLES.items() if key in pip}
    if "extra-index-url" in pip:
        # As with pip, one index may lack what another has. Unlike it, the extra ones come
        # first, so that a public package's higher version cannot displace a private one.
        variables["UV_INDEX_STRATEGY"] = "unsafe-first-match"
    variables |= {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("UV_") or _UV_VARIABLES.fullmatch(name)
    }
    uv_toml = _toml_text(_uv_settings(root))
    return IndexSettings(variables, uv_toml, list(_source_lines(pip)), "extra-index-url" in pip)


def without_private_indexes(settings: IndexSettings) -> IndexSettings:
    """Less those that have a login. The default index stays, since it may be the only mirror."""
    variables, table = dict(settings.variables), tomllib.loads(settings.uv_toml)
    for name in variables.keys() & {"UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS"}:
        separator = "," if name == "UV_FIND_LINKS" else " "
        kept = filter(_is_public, variables.pop(name).replace(separator, " ").split())
        if places := separator.join(kept):
            variables[name] = places
    for key in table.keys() & {"extra-index-url", "find-links"}:
        table[key] = list(filter(_is_public, table[key]))
    table["index"] = [
        index
        for index in table.get("index", ())
        if index.get("default") or _is_public(index.get("url", ""), index.get("name", ""))
    ]
    lines = [
        line
        for line in settings.source_lines
        if line.startswith("--index-url") or _is_public(line.partition(" ")[2])
    ]
    return settings._replace(variables=variables, uv_toml=_toml_text(table), source_lines=lines)


def _is_public(place: str, name: str = "") -> bool:
    if named := re.fullmatch(r"([\w.-]+)=(.+)", place):
        name, place = named.groups()
    prefix = f"UV_INDEX_{re.sub('[.-]', '_', name).upper()}"
    has_variable = bool(os.environ.keys() & {f"{prefix}_USERNAME", f"{prefix}_PASSWORD"})
    return not (has_variable or "@" in urlsplit(place).netloc or login_for(place)[0])


def _uv_settings(root: Path) -> dict[str, Any]:
    """As uv merges them: lists add up, and otherwise the nearer file wins."""
    merged: dict[str, Any] = {}
    for folder, table in _uv_tables(root):
        for key, value in _flat(table).items():
            if key not in _UV_KEYS:
                continue
            value = _anchored(value, folder) if key in _UV_PLACES else value
            if key not in merged:
                merged[key] = value
            elif isinstance(value, list):
                merged[key] = [*merged[key], *value]
    return merged


def _flat(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in (table | table.get("pip", {})).items() if key != "pip"}


def _uv_tables(root: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        yield Path(chosen).absolute().parent, _read_toml(Path(chosen))
        return
    if os.environ.get("UV_NO_CONFIG", "").lower() not in ("", "0", "false", "no"):
        return
    for folder in (root, *root.parents):
        table = _read_toml(folder / "uv.toml")
        table = table or _read_toml(folder / "pyproject.toml").get("tool", {}).get("uv")
        if table:
            # A project could bring a cache of its own making, and uv runs programs from one.
            yield folder, {key: value for key, value in _flat(table).items() if key != "cache-dir"}
            break
    for folder in (_user_folder(), *_shared_folders(), Path("/etc")):
        yield folder / "uv", _read_toml(folder / "uv/uv.toml")


def _read_toml(path: Path) -> dict[str, Any]:
    if not os.path.isfile(path):
        return {}
    try:
        return tomllib.loads(decode_text(path.read_bytes(), path))
    except tomllib.TOMLDecodeError as error:
        raise HmapError(f"not valid TOML: {error}", file=path) from None


def _anchored(place: Any, folder: Path) -> Any:
    """A relative path in a settings file starts from that file's folder."""
    match place:
        case list():
            return [_anchored(each, folder) for each in place]
        case {"url": url}:
            return {**place, "url": _anchored(url, folder)}
        case str() if "://" not in place:
            return str(folder / Path(place).expanduser())
    return place


def _toml_text(table: dict[str, Any]) -> str:
    return "".join(f"{key} = {_toml(value)}\n" for key, value in table.items())


def _toml(value: object) -> str:
    match value:
        case list():
            return f"[{', '.join(map(_toml, value))}]"
        case dict():
            pairs = (f"{json.dumps(key)} = {_toml(each)}" for key, each in value.items())
            return f"{{{', '.join(pairs)}}}"
    return json.dumps(value, ensure_ascii=False, default=str)


def _source_lines(pip: dict[str, str]) -> Iterator[str]:
    keys = ["find-links", "index-url", "extra-index-url"]
    if configparser.ConfigParser.BOOLEAN_STATES.get(pip.get("no-index", "").lower()):
        yield "--no-index"
        keys = ["find-links"]
    for key in keys:
        for place in pip.get(key, "").split():
            path = Path(place).expanduser().absolute()
            if "://" in place:
                yield f"--{key} {place}"
            elif path.exists():
                yield f"--{key} {path.as_uri()}"


def _pip_settings() -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read(_pip_files(), encoding="utf-8-sig")
    except (configparser.Error, UnicodeDecodeError) as error:
        # The parser's own text quotes the line, which may hold a password.
        where = getattr(error, "source", "a pip.conf")
        raise HmapError(f"cannot read {where}", hint="`pip config list` shows why.") from None
    found = [
        item for name in ("global", "install") if name in parser for item in parser.items(name)
    ]
    found += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {key.lower().replace("_", "-"): value for key, value in found if value}


def _pip_files() -> list[Path]:
    """In pip's order, where a later file wins."""
    chosen, home = os.environ.get("PIP_CONFIG_FILE", ""), Path.home()
    if chosen == os.devnull:
        return []
    on_a_mac = "Library/Application Support/pip"
    folders = [*(folder / "pip" for folder in _shared_folders()), Path("/etc"), Path("/", on_a_mac)]
    if not os.path.exists(chosen):
        folders += [home / ".pip", _user_folder() / "pip", home / on_a_mac]
    files = [folder / "pip.conf" for folder in (*folders, Path(sys.prefix))]
    return [*files, Path(chosen)] if chosen else files


def _user_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _shared_folders() -> list[Path]:
    names = os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg"
    return [Path(name) for name in names.split(os.pathsep)]
