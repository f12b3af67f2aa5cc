"""Read JSON that a person saved."""

import codecs
import json
from collections import Counter
from typing import Any, NoReturn

from hmapdev.base.errors import HmapError
from hmapdev.base.text import not_utf8

# What a Chinese keyboard types in place of JSON's own.
CHINESE_PUNCTUATION = "“”‘’，："


def parse_json(data: bytes, source: object) -> Any:
    """Decode UTF-8 or UTF-16, with or without a BOM. `source` names the file in errors."""

    def refuse(word: str) -> NoReturn:
        raise HmapError(f"{word} is not a JSON value", file=source)

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise HmapError(
                f"the key {json.dumps(key, ensure_ascii=False)} is given twice",
                file=source,
                hint="Merge the two, since only one of them could count.",
            )
        return found

    try:
        return json.loads(data, parse_constant=refuse, object_pairs_hook=without_repeats)
    except UnicodeDecodeError as error:
        raise not_utf8(source, data.count(b"\n", 0, error.start) + 1) from None
    except json.JSONDecodeError as error:
        raise HmapError(
            f"not valid JSON: {error.msg}",
            file=source,
            line=error.lineno,
            column=error.colno,
            hint=_likely_cause(error),
        ) from None
    except (RecursionError, ValueError):
        raise HmapError("a value is nested too deeply or is too long", file=source) from None


def is_plain_utf8(document: bytes) -> bool:
    """Whether JSON that `parse_json` takes is also in the one form that every parser takes."""
    return not (document.startswith(codecs.BOM_UTF8) or b"\0" in document)


def parse_versioned(data: bytes, source: object, newest: int) -> dict[str, Any]:
    """Parse one of hmapdev's own files, unless a later release wrote it."""
    document: dict[str, Any] = parse_json(data, source)
    match document:
        case {"format": int(found)}:
            require_format(found, newest, source)
            return document
    raise HmapError(f"{source} is damaged")


def require_format(found: int, newest: int, source: object) -> None:
    if found > newest:
        raise HmapError(
            f"{source} has format {found}, and this hmapdev reads format {newest}",
            hint="Upgrade hmapdev.",
        )


def _likely_cause(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not error.doc.strip():
        return "The file is empty."
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments: remove this one."
    if "trailing comma" in error.msg or (before.endswith(",") and rest.startswith(("}", "]"))):
        return "Remove the trailing comma before the closing bracket."
    if rest.startswith(("'", *CHINESE_PUNCTUATION)):
        return 'JSON needs ASCII punctuation and straight double quotes (").'
    return ""
