"""The plugin's config.toml."""

import codecs
import os
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import tomllib

from homeagent import PluginError
from homeagent.files import write_atomic
from homeagent.wire import dotted, frames
from homeagent.wire.frames import Json
from homeagent_maibot.host import log, plain

NAME = "config.toml"
VERSION = "plugin.config_version"
MAX_SIZE = 4 << 20


class Record:
    """What the adapter must remember between starts. It is empty if it cannot be read."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            document = frames.loads(path.read_bytes())
            self.rows: Json = dict(document["rows"]) if document["format"] == 1 else {}
        except (OSError, ValueError, LookupError, TypeError):
            self.rows = {}

    def save(self, rows: Json) -> None:
        if rows != self.rows:
            data = frames.dumps({"format": 1, "rows": rows})
            write_atomic(self._path, data, like=self._path, mode=0o600)
            self.rows = rows


class ConfigFile:
    def __init__(self, folder: Path) -> None:
        self.path = folder / NAME

    def stamp(self) -> object:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size, status.st_ino

    def read(self) -> Json:
        try:
            with self.path.open("rb") as file:
                data = file.read(MAX_SIZE + 1)
            if len(data) > MAX_SIZE:
                raise ValueError(f"it is over {MAX_SIZE >> 20} MiB")
            is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            text = data.decode("utf-16" if is_wide else "utf-8-sig")
            if "\0" in text:  # As in UTF-16 without its mark.
                raise ValueError("this is not UTF-8; save it as UTF-8")
            return tomllib.loads(text)
        except FileNotFoundError:
            return {}
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise PluginError(f"{self.path}:{line}: this is not UTF-8; save it as UTF-8") from None
        except (OSError, ValueError, RecursionError) as error:
            raise PluginError(f"{self.path}: {error}") from None

    def complete(self, defaults: Json, unchosen: Record) -> Json:
        """Write the defaults if there is no file, and keep the values that nobody chose current.

        `unchosen` has the values that were written as defaults, and have not been changed since.
        """
        found, defaults = self.read(), _without_nulls(plain(defaults))
        if not defaults:
            return found
        data = self.path.read_bytes() if self.path.exists() else None
        # 0.2.0 kept no record, but its file can be told for as long as nobody has edited it.
        is_untouched = not unchosen.rows and found == defaults and data == _toml(found)
        chosen = {} if is_untouched else _differing(found, unchosen.rows)
        is_older = () < _version(found) < _version(defaults)
        is_stale = _differing(found, defaults) != _differing(chosen, defaults)
        if data is None or is_older or is_stale:
            if data and (chosen or data != _toml(found)):
                name = f"config_back/{NAME}.{time.strftime('%Y%m%d-%H%M%S')}.{os.urandom(2).hex()}"
                write_atomic(self.path.parent / name, data, like=self.path)
                log.info("updated %s; the old file is %s", NAME, name)
            if is_older:
                dotted.remove(chosen, dotted.path_of(VERSION))
            found = _completed(chosen, defaults, retype=is_older)
            write_atomic(self.path, _toml(found), like=self.path, mode=0o600)
        unchosen.save(plain(_differing(found, chosen)))
        return found or defaults

    def keep_copy(self, data_dir: Path, marker: Path) -> None:
        """The real kernel replaces the plugin's folder on an upgrade, and `marker` with it."""
        copy, shipped = data_dir / f".{NAME}", self.path.with_name(f"{NAME}.new")
        if copy.exists() and not marker.exists():
            if self.path.exists() and self.path.read_bytes() != copy.read_bytes():
                self.path.replace(shipped)
            write_atomic(self.path, copy.read_bytes(), like=copy)
        elif self.path.exists():
            write_atomic(copy, self.path.read_bytes(), like=self.path)
        marker.touch()


def is_enabled(config: Json) -> bool:
    return dotted.look_up(config, "plugin.enabled") not in (False, "false")


def allow_missing_version(instance: Any) -> None:
    """MaiBot's guide shows a model without a version, which the SDK then refuses."""
    defaults = instance.get_default_config()
    if defaults and not dotted.look_up(defaults, VERSION):
        log.warning("the config has no %s, so MaiBot would not load this plugin", VERSION)
        instance.normalize_plugin_config = partial(_unversioned, instance.get_config_model())


def problems(error: Exception) -> dict[str, str]:
    """What a plugin's model has refused, by key. A fault of the whole has an empty key."""
    from pydantic import ValidationError

    if not isinstance(error, ValidationError):
        return {"": str(error)}
    # pydantic's own text quotes the values, which may be keys.
    return {".".join(map(str, each["loc"])): each["msg"] for each in error.errors()}


def normalised(instance: Any, config: Json, source: str = NAME) -> Json:
    try:
        return dict(instance.normalize_plugin_config(config)[0])
    except Exception as error:  # The author's validators may raise anything.
        lines = (f"{key}: {text}" if key else text for key, text in problems(error).items())
        raise PluginError(f"{source}: {'; '.join(lines)}") from None


def ignored_keys(given: Json, kept: Json) -> list[str]:
    """Those that the model dropped, as it would a misspelt one, but for the host's own."""
    lost = {".".join(path) for path, _ in dotted.leaves(given) if not _has(kept, path)}
    return sorted(key for key in lost - {"plugin.enabled", VERSION} if not key.startswith("ai."))


def _has(document: Any, path: Sequence[str]) -> bool:
    if not (path and isinstance(document, dict)):
        return True
    return path[0] in document and _has(document[path[0]], path[1:])


def _unversioned(model: Any, config: Json | None) -> tuple[Json, bool]:
    result = model.model_validate(config or {}).model_dump() if model else dict(config or {})
    return result, result != config


def _version(config: Json) -> tuple[int, ...]:
    parts = str(dotted.look_up(config, VERSION)).split(".")
    if not all(part.isdecimal() for part in parts):
        return ()
    major, minor, patch, *_ = map(int, [*parts, "0", "0"])
    return major, minor, patch


def _differing(document: Json, other: Any) -> Json:
    """The parts of a document that the other does not have just so."""
    parts: Json = {}
    for path, value in dotted.leaves(document):
        if value != dotted.at(other, path):
            dotted.put(parts, path, value)
    return parts


def _completed(old: Any, default: Any, *, retype: bool) -> Any:
    """With `retype`, a value whose type no longer fits gets its default."""
    if isinstance(default, dict) and isinstance(old, dict):
        kept = {key: _completed(item, default.get(key), retype=retype) for key, item in old.items()}
        return default | kept
    return default if retype and default is not None and _kind(old) is not _kind(default) else old


def _kind(value: Any) -> type:
    kind = type(plain(value))
    return float if kind is int else kind


def _toml(config: Json) -> bytes:
    import tomli_w

    return tomli_w.dumps(config).encode()


def _without_nulls(value: Any) -> Any:
    """TOML has no null. Reading the file fills such a field in again."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
