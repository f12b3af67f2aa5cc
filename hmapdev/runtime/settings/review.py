"""A plugin's settings as its owner sees and changes them."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any, Literal

from msgspec import Raw, Struct

from hmapdev.base.errors import HmapError
from hmapdev.runtime.logs.journal import Journal
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.settings.file_warnings import nearest
from hmapdev.runtime.settings.store import Settings
from homeagent.wire.dotted import is_within
from homeagent.wire.frames import Json
from homeagent.wire.settings import resolver
from homeagent.wire.settings.definition import Definition
from homeagent.wire.settings.resolver import EMPTY, REQUIRED, STORED, Resolved
from homeagent.wire.settings.text import guess

# The runtime itself reads `plugins.<name>.ai`.
_ROUTES = "ai"
_DEEPEST_VALUE = 32
_FOR_FORMS = (
    *("key", "display_name", "description", "category", "options", "required"),
    *("min", "max", "step", "x_above", "x_below", "x_items", "x_open"),
)


class Change(Struct, forbid_unknown_fields=True):
    # None removes a stored value.
    values: Json
    secret: list[str] = []
    # For keys that are not declared.
    types: dict[str, Literal["string", "int", "float", "bool", "list", "object"]] = {}
    # Whether a person typed the texts, so that a new key's `5` is a number.
    typed: bool = False

    def in_lower_case(self) -> "Change":
        values = {key.lower(): value for key, value in self.values.items()}
        types = {key.lower(): kind for key, kind in self.types.items()}
        return Change(values, [key.lower() for key in self.secret], types, self.typed)


class InvalidSettingsError(HmapError):
    def __init__(self, plugin: str, fields: dict[str, str]) -> None:
        lines = [f"the setting {key} of {plugin} {problem}" for key, problem in fields.items()]
        super().__init__("\n".join(lines), hint="Nothing was changed.")
        self.fields = fields


class Review:
    """It looks at the values once, when it is made."""

    def __init__(self, settings: Settings, plugin: str) -> None:
        self._layers = settings.layers(plugin)
        self._settings = settings
        self._plugin = plugin
        self._definitions = settings.definitions(plugin)
        self._entered = self._layers[STORED] | self._layers[resolver.OVERRIDE]

    def records(self) -> list[Json]:
        """One for each setting that is declared or given. No secret is in them."""
        return [self._record(key, setting) for key, setting in self._resolved(self._layers)]

    def problems(self) -> list[str]:
        """What is wrong with the values that were given."""
        # A plugin may have stored thousands of keys of its own, and none of those can be wrong.
        declared = {key.partition(".")[0] for key in self._definitions}
        stored = {k: v for k, v in self._layers[STORED].items() if k.partition(".")[0] in declared}
        settings = self._resolved(self._layers | {STORED: stored})
        found = ((key, self._problem(key, setting)) for key, setting in settings)
        return [f"the setting {key} {text}" for key, text in found if text not in ("", REQUIRED)]

    def checked(self, change: Change) -> tuple[Change, dict[str, Json]]:
        """The change as it is to be stored, and the layers that it would leave."""
        if self._settings.ignores_case(self._plugin):
            change = change.in_lower_case()
        values, faults = {}, {}
        for key, value in change.values.items():
            try:
                if value is None:
                    self._require_removable(key)
                values[key] = None if value is None else self._read(key, change)
                _require_shallow(values[key])
            except ValueError as problem:
                faults[key] = str(problem)
        given = {key: new for key, new in values.items() if new is not None and key not in faults}
        values = self._settings.with_displaced(self._plugin, values)
        layers = self._settings.layers(self._plugin)
        for key, origin in product(values, resolver.ENTERED):
            layers[origin].pop(key, None)
        layers[STORED] |= given
        after = self._settings.resolve(self._plugin, layers)
        for key, setting in after.items():
            if setting.problem and any(is_within(key, section) for section in given):
                faults[key] = setting.problem
        if faults:
            raise InvalidSettingsError(self._plugin, faults)
        # What was hidden stays so, even if the new value gives no reason for it.
        hidden = (key for key in given if self._settings.get(self._plugin, key).is_secret)
        exposed = [key for key in hidden if not after[key].is_secret]
        # A number is stored as it was typed, since the plugin may yet declare `1.10` to be text.
        for key, new in given.items():
            text = change.values[key]
            if isinstance(new, float) and isinstance(text, str) and guess(text) == new:
                values[key] = new if key in self._definitions else Raw(text.strip())
        return Change(values, [*change.secret, *exposed]), layers

    def _resolved(self, layers: dict[str, Json]) -> Iterator[tuple[str, Resolved]]:
        for key, setting in self._settings.resolve(self._plugin, layers).items():
            if key in self._definitions or key in self._entered or not is_within(key, _ROUTES):
                yield key, setting

    def _require_removable(self, key: str) -> None:
        if any(is_within(each, key) for each in self._entered):
            return
        origin = self._settings.get(self._plugin, key).origin
        if origin in (resolver.CONFIG, resolver.SECRETS):
            raise ValueError(f"comes from {origin}, so remove it there")
        if origin in resolver.ENTERED:
            raise ValueError(_part_of(key, self._entered))
        if not origin:
            raise ValueError(f"has no value{nearest(key, self._definitions)}")

    def _read(self, key: str, change: Change) -> Any:
        value, kind = change.values[key], change.types.get(key)
        if declared := self._definitions.get(key):
            if kind and kind != declared.kind:
                raise ValueError(f"is declared as {declared.kind}")
            if declared.required and value in EMPTY:
                raise ValueError(REQUIRED)
            return declared.read(value)
        if not all(key.split(".")):
            raise ValueError("has an empty part in its key")
        if part := _part_of(key, filter(self._is_whole, resolver.sections_of(key))):
            raise ValueError(part)
        current = self._settings.get(self._plugin, key)
        if current.given is None and (problem := self._unknown(key)):
            raise ValueError(problem)
        if kind:
            return Definition(key, x_type=kind).read(value)
        if not isinstance(value, str):
            return value
        if current.given is None:
            guessed = guess(value) if change.typed and key not in change.secret else None
            return value if guessed is None else guessed
        return _like(current, value)

    def _is_whole(self, key: str) -> bool:
        """Whether it is an object whose parts cannot be named."""
        if key in self._definitions:
            return self._definitions[key].kind == "object"
        given = self._settings.get(self._plugin, key).given
        return isinstance(given, dict) and any("." in name for name in given)

    def _record(self, key: str, setting: Resolved) -> Json:
        definition = setting.definition
        return {name.removeprefix("x_"): getattr(definition, name) for name in _FOR_FORMS} | {
            "declared": key in self._definitions,
            "type": definition.kind,
            "multiline": definition.x_multiline or definition.type == "text",
            "secret": setting.is_secret,
            "default": None if setting.is_secret else setting.default,
            "value": None if setting.is_secret else setting.value,
            "is_set": setting.value not in EMPTY,
            "is_stored": key in self._layers[STORED],
            "origin": setting.origin,
            "problem": self._problem(key, setting),
        }

    def _problem(self, key: str, setting: Resolved) -> str:
        if key not in self._definitions:
            # A plugin may store what it likes, but a key in a file is there to be read.
            is_meant = setting.origin == STORED or key.startswith(("_", "$", "//", "schedules."))
            is_section = any(is_within(each, key) for each in self._definitions)
            return "" if is_meant or is_section else self._unknown(key)
        if setting.problem in ("", REQUIRED):
            return setting.problem
        if setting.origin == resolver.DEFAULT or setting.given == "":
            return ""
        return f"{setting.problem} (its value is from {setting.origin})"

    def _unknown(self, key: str) -> str:
        """Only a plugin that has declared all that it reads can tell that a key is wrong."""
        definitions = self._definitions.values()
        if not definitions or any(definition.x_open for definition in definitions):
            return ""
        return f"is not one that the plugin declares{nearest(key, self._definitions)}"


def review_start(settings: Settings, journal: Journal, process: PluginProcess) -> None:
    """Once a plugin has tried to start, log what is wrong with its settings."""
    if process.offers.has_settings:
        for problem in Review(settings, process.name).problems():
            journal.record("warning", process.name, problem)
    elif process.alive and not process.offers.chat.get("parked"):
        settings.forget_definitions(process.name)


def _like(current: Resolved, text: str) -> Any:
    """Text for a key that is not declared, in the type that its value has now."""
    guessed = guess(text)
    is_number = {type(current.given), type(guessed)} <= {int, float}
    if is_number or (isinstance(current.given, list) and isinstance(guessed, list)):
        return guessed
    try:
        return current.definition.read(text)
    except ValueError as problem:
        raise ValueError(f"{problem}, unless you choose another type") from None


def _require_shallow(value: Any, depth: int = 0) -> None:
    if depth > _DEEPEST_VALUE:
        raise ValueError(f"is nested over {_DEEPEST_VALUE} levels deep")
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _require_shallow(item, depth + 1)


def _part_of(key: str, others: Iterable[str]) -> str:
    whole = next((other for other in others if is_within(key, other)), None)
    return f"is part of {whole}, so change that" if whole else ""
