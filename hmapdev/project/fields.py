"""Read the objects of a framework's manifest, reporting every wrong field and going on."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from difflib import get_close_matches
from functools import cache
from typing import Any, NamedTuple, TypeVar

import msgspec

from hmapdev.project.problems import Report

Model = TypeVar("Model", bound=msgspec.Struct)

UNKNOWN_KEY = "manifest-key"


class Fields(NamedTuple):
    file: str
    framework: str
    report: Report

    def refuse(self, field: str, why: str, hint: str = "") -> None:
        self.report.error("manifest-field", why, file=self.file, field=field, hint=hint)

    def require_unique(self, values: Iterable[Hashable], field: str) -> None:
        for value, count in Counter(values).items():
            if count > 1:
                self.refuse(field, f"has {value} more than once")

    def one(self, given: Any, model: type[Model], place: str) -> Model | None:
        """The object, if it has all that it needs."""
        if not isinstance(given, dict):
            self.refuse(place, "is not an object")
            return None
        values = self.usable(given, model, f"{place}.")
        whole = all(name in values for name, info in _fields(model).items() if info.required)
        return model(**values) if whole else None

    def each(
        self, items: Iterable[Any], model: type[Model], field: str
    ) -> Iterator[tuple[str, Model]]:
        """Each whole item, with its place in the file."""
        for index, item in enumerate(items):
            if found := self.one(item, model, place := f"{field}[{index}]"):
                yield place, found

    def usable(
        self, given: dict[str, Any], model: type[msgspec.Struct], prefix: str = ""
    ) -> dict[str, Any]:
        fields, values = _fields(model), {}
        for key, value in given.items():
            if key not in fields:
                near = get_close_matches(key, fields, n=1)
                hint = f'Did you mean "{near[0]}"?' if near else "Remove it."
                why = f"unknown key, which {self.framework} refuses"
                self.report.warning(UNKNOWN_KEY, why, file=self.file, field=prefix + key, hint=hint)
                continue
            try:
                msgspec.json.encode(value)
                values[key] = msgspec.convert(value, fields[key].type)
            except UnicodeEncodeError:
                self.refuse(prefix + key, "holds half of a surrogate pair")
            except msgspec.ValidationError as error:
                why, _, inside = str(error).partition(" - at `$")
                why = "has the wrong form" if "regex" in why else why
                self.refuse(prefix + key + inside.rstrip("`"), why, _rule(fields[key].type))
        for key, info in fields.items():
            if info.required and key not in given:
                self.refuse(prefix + key, "is missing", _rule(info.type))
        return values


@cache
def _fields(model: type[msgspec.Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    return {info.name: info for info in msgspec.structs.fields(model)}


def _rule(annotation: Any) -> str:
    schema = msgspec.json.schema(annotation)
    parts = (schema, schema.get("items", {}), *schema.get("anyOf", ()))
    choices = [str(choice) for part in parts for choice in part.get("enum", ())]
    rules = (part["description"] for part in parts if "description" in part)
    return f"Choose from: {', '.join(choices)}." if choices else next(rules, "")
