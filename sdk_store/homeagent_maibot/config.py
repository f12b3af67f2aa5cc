"""The plugin's config.toml."""

import json
import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import tomllib

from homeagent import PluginError, dotted
from homeagent.files import write_atomic
from homeagent.wire.frames import Json
from homeagent_maibot.host import log, plain

NAME = "config.toml"
VERSION = "plugin.config_version"
MAX_SIZE = 4 << 20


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
            return tomllib.loads(data.decode(json.detect_encoding(data)))
        except FileNotFoundError:
            return {}
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise PluginError(f"{self.path}:{line}: this is not UTF-8; save it as UTF-8") from None
        except (OSError, ValueError, RecursionError) as error:
            raise PluginError(f"{self.path}: {error}") from None

    def complete(self, defaults: Json) -> Json:
        """Write the defaults if there is no file, or move an older file's values into them."""
        found = self.read()
        if not defaults:
            return found
        if not self.path.exists():
            self._write(defaults)
        elif _version(found) and _version(found) < _version(defaults):
            name = f"config_back/{NAME}.{time.strftime('%Y%m%d-%H%M%S')}.{os.urandom(2).hex()}"
            write_atomic(self.path.parent / name, self.path.read_bytes(), like=self.path)
            version = dotted.look_up(defaults, VERSION)
            found = dotted.with_value(_upgraded(found, defaults), dotted.keys(VERSION), version)
            self._write(found)
            log.info("upgraded %s; the old file is %s", NAME, name)
        return found or defaults

    def _write(self, config: Json) -> None:
        import tomli_w

        text = tomli_w.dumps(_without_nulls(plain(config)))
        write_atomic(self.path, text.encode(), like=self.path, mode=0o600)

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


def normalised(instance: Any, config: Json, source: str = NAME) -> Json:
    from pydantic import ValidationError

    try:
        return dict(instance.normalize_plugin_config(config)[0])
    except ValidationError as error:
        # pydantic's own text quotes the values, which may be keys.
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise PluginError(f"{source}: {'; '.join(problems)}") from None
    except Exception as error:  # The author's validators may raise anything.
        raise PluginError(f"{source}: {error}") from None


def ignored_keys(given: Json, kept: Json) -> list[str]:
    """Those that the model dropped, as it would a misspelt one, but for the host's own."""
    lost = {".".join(path) for path, _ in leaves(given) if not _has(kept, path)}
    return sorted(key for key in lost - {"plugin.enabled", VERSION} if not key.startswith("ai."))


def _has(document: Any, path: list[str]) -> bool:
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


def _upgraded(old: Any, default: Any) -> Any:
    """The old value if its type still fits. Other keys stay, since a table may be the user's."""
    if isinstance(default, dict) and isinstance(old, dict):
        return default | {key: _upgraded(item, default.get(key)) for key, item in old.items()}
    return old if default is None or _kind(old) is _kind(default) else default


def _kind(value: Any) -> type:
    kind = type(plain(value))
    return float if kind is int else kind


def leaves(document: Json) -> Iterator[tuple[list[str], Any]]:
    for key, value in document.items():
        if isinstance(value, dict):
            for path, leaf in leaves(value):
                yield [key, *path], leaf
        else:
            yield [key], value


def _without_nulls(value: Any) -> Any:
    """TOML has no null. Reading the file fills such a field in again."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
