"""The fields of a plugin's config, each as a setting that a WebUI can show and store as text."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, get_args, get_origin

from homeagent import PluginError
from homeagent.wire import frames
from homeagent.wire.frames import Json
from homeagent.wire.settings import KINDS, Kind, from_text, to_text
from homeagent_maibot.host import plain

_SECRET_NAME = re.compile(
    r"(api_?keys?|(^|_)key|secret|token|passw(or)?d|cookies?|credentials?|sessdata)$", re.IGNORECASE
)


class ConfigField(NamedTuple):
    # The dotted path in config.toml.
    key: str
    kind: Kind | Literal["json"]
    default: Any
    # More keys for the definition.
    details: Json

    @property
    def is_secret(self) -> bool:
        return bool(self.details.get("secret"))

    def text_of(self, value: Any) -> str:
        if self.kind == "json" and value is not None:
            return frames.dumps(value).decode()
        return to_text(value)

    def parse(self, text: str) -> Any:
        """An emptied field of the WebUI gives None, unless it holds text or a list."""
        if not text.strip() and self.kind not in ("string", "list"):
            return None
        try:
            return (
                frames.loads(text.encode()) if self.kind == "json" else from_text(text, self.kind)
            )
        except (ValueError, RecursionError) as error:
            expected = "JSON" if self.kind == "json" else error
            raise PluginError(f"the setting {self.key} must be {expected}") from None

    def definition(self) -> Json:
        default = "" if self.is_secret else self.text_of(self.default)
        definition = {"key": self.key, "type": self._control(), "x_type": self.kind}
        return {"display_name": self.key} | self.details | definition | {"default": default}

    def _control(self) -> str:
        if self.is_secret:
            return "password"
        if "options" in self.details:
            return "select"
        if self.kind == "json" or "\n" in self.text_of(self.default):
            return "text"
        return self.kind if self.kind in ("int", "bool") else "string"


# The host honours this one even if the plugin's model lacks it.
ENABLED = ConfigField("plugin.enabled", "bool", True, {"description": "Whether the plugin runs"})


def fields_of(model: Any, values: Json, prefix: str = "") -> Iterator[ConfigField]:
    """`model` is the pydantic class that describes `values`, if there is one."""
    described = getattr(model, "model_fields", {})
    for name, value in values.items():
        info = described.get(name)
        annotation = info.annotation if info else None
        if "." in name or not name:
            continue
        if isinstance(value, dict) and (not info or hasattr(annotation, "model_fields")):
            yield from fields_of(annotation, value, f"{prefix}{name}.")
            continue
        kind = _kind(annotation, value)
        details = _details(info) if info else {}
        if kind in ("string", "list", "json") and _holds_secret({name: value}, annotation):
            details["secret"] = True
        if prefix:
            details["category"] = getattr(model, "__ui_label__", "") or prefix.rstrip(".")
        yield ConfigField(prefix + name, kind, value, details)


def _kind(annotation: Any, value: Any) -> Kind | Literal["json"]:
    if annotation is float:
        return "float"
    if isinstance(value, list):
        is_texts = annotation is None and value and all(isinstance(item, str) for item in value)
        return "list" if is_texts or get_args(annotation) == (str,) else "json"
    if value is None:
        return "string" if str in (annotation, *get_args(annotation)) else "json"
    return "json" if isinstance(value, dict) else KINDS[type(value)]


def _details(info: Any) -> Json:
    extra = info.json_schema_extra if isinstance(info.json_schema_extra, dict) else {}
    details: Json = {"description": info.description or str(extra.get("hint") or "")}
    if extra.get("label"):
        details["display_name"] = str(extra["label"])
    if "password" in (extra.get("input_type"), extra.get("x-widget")):
        details["secret"] = True
    if get_origin(info.annotation) is Literal:
        details["options"] = [to_text(plain(choice)) for choice in get_args(info.annotation)]
    for rule in info.metadata:
        for ours, pydantics in (("min", "ge"), ("max", "le")):
            if isinstance(getattr(rule, pydantics, None), int | float):
                details[ours] = getattr(rule, pydantics)
    return details


def _holds_secret(value: Any, annotation: Any = None) -> bool:
    """Few authors mark their keys, so names decide, also those in a list of tables."""
    for item_type in get_args(annotation):
        if any(map(_SECRET_NAME.search, getattr(item_type, "model_fields", ()))):
            return True
    if isinstance(value, dict):
        return any(_SECRET_NAME.search(key) or _holds_secret(item) for key, item in value.items())
    return isinstance(value, list) and any(map(_holds_secret, value))
