"""NoneBot's config, made from the set's settings, and its plugins' models as their definitions."""

import logging
import shutil
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import nonebot
from nonebot.compat import PYDANTIC_V2, type_validate_python
from nonebot.config import Config, Env, SettingsError
from pydantic import BaseModel, ValidationError

from homeagent import PluginError
from homeagent.chatlink import ChatLink
from homeagent.settings import registration
from homeagent.wire import dotted
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json
from homeagent.wire.settings.definition import Definition
from homeagent.wire.settings.resolver import resolve, sections_of
from homeagent_nonebot.fields import definitions_of, plain

Model = TypeVar("Model", bound=BaseModel)

_DOTENV = ".env"
_CLIENTS = ("~httpx", "~aiohttp", "~websockets")
_OF_NONEBOT = ("command_start", "command_sep", "nickname", "session_expire_timeout", "log_level")
_ARE_ADMINS = "is not used: they are admin_user_ids in secrets.json"

log = logging.getLogger(__name__)


class Settings:
    def __init__(self, chat: ChatLink, data: Path) -> None:
        self._chat = chat
        self._models: dict[type[BaseModel], str] = {Config: "NoneBot"}
        self._missing: set[str] = set()
        self._own = _read_dotenv()
        bot = chat.state["bot"]
        # Those of NoneBot and of its official plugins that would not suit this host.
        self._defaults: Json = {
            "command_start": bot["command_prefixes"],
            "nickname": [name for name in (bot["bot_name"], *bot["bot_aliases"]) if name],
            "apscheduler_config": {"apscheduler.timezone": bot["timezone"]},
            "localstore_data_dir": str(data),
            "localstore_config_dir": str(data / ".config"),
        }
        if browser := shutil.which("chromium") or shutil.which("chromium-browser"):
            self._defaults["htmlrender_browser_executable_path"] = browser
        self.values = self._resolved(chat.state["settings"])
        if self.values.pop("superusers", None):
            log.warning("superusers %s", _ARE_ADMINS)
        clients = [name for name in _CLIENTS if name in self.values.get("driver", "")]
        # With FastAPI's, a plugin that also has a web page can load. No driver is ever run.
        server = "~fastapi" if find_spec("fastapi") and find_spec("uvicorn") else "~none"
        self.values["driver"] = "+".join([server, *clients])
        # Most plugins name their model only in this call.
        self._get_plugin_config = nonebot.get_plugin_config
        nonebot.get_plugin_config = nonebot.plugin.get_plugin_config = self._config_for

    def note_missing(self, error: ValidationError) -> list[str]:
        keys = [_key_of(each).lower() for each in error.errors() if "missing" in each["type"]]
        self._missing.update(keys)
        return keys

    async def register(self, *, may_wait: bool) -> None:
        """Unless `may_wait`, no setting is required: the whole set would wait for it."""
        for loaded in nonebot.get_loaded_plugins():
            meta: Any = loaded.metadata
            if meta and BaseModel in getattr(meta.config, "__mro__", ()):
                self._models[meta.config] = meta.name
        plugin = self._chat.plugin
        for key, definition in self._definitions().items():
            is_missing = any(dotted.is_within(key, each) for each in self._missing)
            definition.required = may_wait and is_missing and definition.default is None
            # Plugins also read the driver's config by any name.
            definition.x_open = definition.x_checked = True
            definition.x_caseless = definition.x_at_start = True
            if (value := dotted.at(self._own, key.split("."))) is not None:
                definition.x_value, definition.x_origin = value, _DOTENV
            plugin.registry.add_setting(registration(definition))
        plugin.kernel.serve_extension(x.CHECK_SETTINGS.name, self._check)
        await plugin.register()

    def _definitions(self) -> dict[str, Definition]:
        found = {key: Definition(key) for key in self._missing}
        found |= {key: Definition.like(key, value) for key, value in self._own.items()}
        for model, title in self._models.items():
            for definition in definitions_of(model, title):
                if definition.key in _OF_NONEBOT or model is not Config:
                    found[definition.key] = definition
        sections = [outer for key in found for outer in sections_of(key)]
        for key in ("superusers", *sections):
            found.pop(key, None)
        for key in self._defaults.keys() & found.keys():
            found[key].default = self._defaults[key]
        return found

    def _resolved(self, layers: dict[str, Json], *models: type[BaseModel]) -> Json:
        """Names have no case in NoneBot, and its documents write them in capitals."""
        lowered = {
            origin: {key.lower(): value for key, value in layer.items()}
            for origin, layer in layers.items()
        }
        definitions = {each.key: each for model in models for each in definitions_of(model)}
        given = resolve(lowered | {_DOTENV: self._own}, definitions, keys=definitions).document
        return self._defaults | {key: value for key, value in given.items() if value is not None}

    def _config_for(self, config: type[Model]) -> Model:
        """Only now are the types known, in which the resolver gives the values."""
        self._models.setdefault(config, config.__module__.partition(".")[0])
        texts = {each.key for each in definitions_of(config) if each.is_text}
        layers = dict(self._chat.state["settings"])
        for origin, spelt in self._chat.state.get("spellings", {}).items():
            layers[origin] = layers[origin] | {k: v for k, v in spelt.items() if k.lower() in texts}
        typed = self._resolved(layers, config)
        shared = nonebot.get_driver().config
        tops = {definition.key.partition(".")[0] for definition in definitions_of(config)}
        for key in tops - Config.__annotations__.keys():
            if key in typed:
                setattr(shared, key, typed[key])
            elif hasattr(shared, key):
                delattr(shared, key)
        return self._get_plugin_config(config)

    async def _check(self, layers: dict[str, Json]) -> dict[str, str]:
        return dict(self._faults(layers))

    def _faults(self, layers: dict[str, Json]) -> Iterator[tuple[str, str]]:
        if "superusers" in self._resolved(layers):
            yield "superusers", f"it {_ARE_ADMINS}"
        for model in self._models:
            try:
                type_validate_python(model, self._resolved(layers, model))
            except ValidationError as error:
                yield from problems(error).items()


def problems(error: ValidationError) -> dict[str, str]:
    """By key. pydantic's own text quotes the values, which may be secret."""
    return {_key_of(each): each["msg"] for each in error.errors()}


def _key_of(fault: Any) -> str:
    return ".".join(map(str, fault["loc"]))


def _read_dotenv() -> dict[str, Any]:
    """A run from the project's folder has its files. No bundle does."""
    try:
        config = Config(_env_file=(_DOTENV, f"{_DOTENV}.{Env().environment}"))
    except ValidationError as error:
        raise PluginError(f"{_DOTENV}: {problems(error)}") from None
    except SettingsError as error:
        raise PluginError(f"{_DOTENV}: {error}; write its value as JSON") from None
    except UnicodeDecodeError:
        raise PluginError(f"{_DOTENV}: this is not UTF-8; save it as UTF-8") from None
    given = (config.model_dump if PYDANTIC_V2 else config.dict)(exclude_unset=True)
    public = {key: value for key, value in given.items() if not key.startswith("_")}
    return dict(plain(public))
