"""A plugin's settings as its owner sees them: what each is, and what is wrong with it."""

from contextlib import suppress
from typing import Any

from hmapdev.base.errors import HmapError
from hmapdev.runtime.config_review import nearest
from hmapdev.runtime.journal import Journal
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.services.definitions import TEXT_KINDS, Definition
from hmapdev.runtime.services.settings import Settings, leaves, value_at
from homeagent.wire.frames import Json

# The runtime itself reads `plugins.<name>.ai`.
_ROUTES = "ai"
_EMPTY: tuple[Any, ...] = (None, "", [], {})


class InvalidSettingsError(HmapError):
    def __init__(self, plugin: str, fields: dict[str, str]) -> None:
        lines = [f"the setting {key} of {plugin} {problem}" for key, problem in fields.items()]
        super().__init__("\n".join(lines), hint="Nothing was changed.")
        self.fields = fields


class Review:
    """It looks at the values once, when it is made."""

    def __init__(self, settings: Settings, plugin: str) -> None:
        self._settings = settings
        self._plugin = plugin
        self._definitions = settings.definitions(plugin)
        self._layers = settings.layers(plugin)

    def records(self) -> list[Json]:
        """One for each setting that is declared or given. No secret is in them."""
        return [self._record(key) for key in [*self._definitions, *self._undeclared()]]

    def missing(self) -> list[str]:
        """The required settings that have no value."""
        return [key for key, item in self._definitions.items() if self._is_missing(item)]

    def problems(self) -> list[str]:
        """What is wrong with the values that were given."""
        missing = self.missing()
        keys = [key for key in [*self._definitions, *self._undeclared()] if key not in missing]
        found = {key: self._problem(key) for key in keys}
        return [f"the setting {key} {problem}" for key, problem in found.items() if problem]

    def checked(self, values: Json) -> Json:
        """New values in their declared types. None, which removes a value, stays None."""
        checked, problems = {}, {}
        for key, value in values.items():
            try:
                checked[key] = self._check(key, value)
            except ValueError as problem:
                problems[key] = str(problem)
        if problems:
            raise InvalidSettingsError(self._plugin, problems)
        return checked

    def _check(self, key: str, value: Any) -> Any:
        definition = self._definitions.get(key)
        if value is None:
            origin, _ = self._current(key)
            if origin.endswith(".json"):
                raise ValueError(f"comes from {origin}, so remove it there")
            if origin == "stored" and key not in self._layers[origin]:
                raise ValueError(f"is part of {key.partition('.')[0]}, so change that")
            if not (definition or origin):
                raise ValueError(f"has no value{nearest(key, self._definitions)}")
            return None
        if not definition:
            if not all(key.split(".")):
                raise ValueError("has an empty part in its key")
            if not self._current(key)[0] and (problem := self._unknown(key)):
                raise ValueError(problem)
            return value
        if definition.required and value in _EMPTY:
            raise ValueError("is required")
        is_text = definition.kind in TEXT_KINDS
        return definition.read(definition.as_text(value) if is_text else value)

    def _record(self, key: str) -> Json:
        definition = self._definitions.get(key) or Definition(key, type="")
        origin, value = self._current(key)
        is_secret = self._settings.holds_secret(self._plugin, key, [value, definition.default])
        return {
            "key": key,
            "declared": key in self._definitions,
            "display_name": definition.display_name,
            "description": definition.description,
            "category": definition.category,
            "type": definition.kind,
            "options": definition.options,
            "min": definition.min,
            "max": definition.max,
            "required": definition.required,
            "secret": is_secret,
            "default": None if is_secret else _typed(definition, definition.default),
            "value": None if is_secret else _typed(definition, value),
            "is_set": value not in _EMPTY,
            "origin": origin,
            "problem": self._problem(key),
        }

    def _current(self, key: str) -> tuple[str, Any]:
        """Where the value in force comes from, and that value."""
        for origin, layer in reversed(self._layers.items()):
            if (value := value_at(layer, key)) is not None:
                return origin, value
        definition = self._definitions.get(key)
        if not definition:
            return "", None
        if definition.x_value is not None:
            return definition.x_origin, definition.x_value
        return "default", definition.default

    def _undeclared(self) -> list[str]:
        given = {key for layer in self._layers.values() for key, _ in leaves(layer)}
        known = {*self._definitions, _ROUTES}
        return sorted(key for key in given if known.isdisjoint(_with_parents(key)))

    def _is_missing(self, definition: Definition) -> bool:
        return (
            definition.required and _typed(definition, self._current(definition.key)[1]) in _EMPTY
        )

    def _problem(self, key: str) -> str:
        origin, value = self._current(key)
        definition = self._definitions.get(key)
        if not definition:
            # A plugin may store what it likes, but a key in a file is there to be read.
            return self._unknown(key) if origin != "stored" else ""
        if self._is_missing(definition):
            return "is required"
        if origin != "default" and value != "":
            try:
                definition.read(value)
            except ValueError as problem:
                return f"{problem} (its value is from {origin})"
        return ""

    def _unknown(self, key: str) -> str:
        """Only a plugin that has declared all that it reads can tell that a key is wrong."""
        definitions = self._definitions.values()
        if not definitions or any(definition.x_open for definition in definitions):
            return ""
        return f"is not one that the plugin declares{nearest(key, self._definitions)}"


def review_start(settings: Settings, journal: Journal, process: PluginProcess) -> list[str]:
    """Once a plugin has tried to start: log its settings' problems, and give those it lacks."""
    if not process.offers.has_settings:
        if process.alive:
            settings.forget_definitions(process.name)
        return []
    review = Review(settings, process.name)
    for problem in review.problems():
        journal.record("warning", process.name, problem)
    return review.missing()


def _typed(definition: Definition, value: Any) -> Any:
    """The value in its declared type, or as it is if it does not fit."""
    if value is not None:
        with suppress(ValueError):
            return definition.read(value)
    return value


def _with_parents(key: str) -> list[str]:
    parts = key.split(".")
    return [".".join(parts[:count]) for count in range(1, len(parts) + 1)]
