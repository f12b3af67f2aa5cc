"""Read the objects of a manifest, reporting every wrong field and going on."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from hmapdev.base.validation import Model, is_complete, validate
from hmapdev.project.problems import Report

UNKNOWN_KEY = "manifest-key"


class Fields(NamedTuple):
    file: str
    framework: str
    """The host that refuses an unknown key in this file, if any does."""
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
        return model(**values) if is_complete(values, model) else None

    def each(
        self, items: Iterable[Any], model: type[Model], field: str
    ) -> Iterator[tuple[str, Model]]:
        """Each whole item, with its place in the file."""
        for index, item in enumerate(items):
            place = f"{field}[{index}]"
            if found := self.one(item, model, place):
                yield place, found

    def usable(
        self, given: Mapping[str, object], model: type[msgspec.Struct], prefix: str = ""
    ) -> dict[str, Any]:
        values, flaws = validate(given, model)
        for kind, field, why, hint in flaws:
            if kind == "unknown":
                why += f", which {self.framework} refuses" if self.framework else ""
                self.report.warning(
                    UNKNOWN_KEY, why, file=self.file, field=prefix + field, hint=hint
                )
            else:
                self.refuse(prefix + field, why, hint)
        return values
