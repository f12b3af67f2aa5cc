"""Parse JSON and XML from outside, within limits."""

import json
from typing import Any, NoReturn
from xml.parsers import expat

from homeagent_xiaoqing.web.model import (
    BoundedHttpResponse,
    JsonLimits,
    ResponseFormatError,
    ResponseLimitError,
    XmlLimits,
)


class _Budget:
    def __init__(self, response: BoundedHttpResponse | bytes, limits: JsonLimits) -> None:
        self.body = response if isinstance(response, bytes) else response.body
        self._limits = limits
        self._nodes = self._chars = 0
        self._require(len(self.body), "max_bytes")

    def spend(self, *, depth: int = 0, nodes: int = 0, chars: int = 0) -> None:
        self._nodes += nodes
        self._chars += chars
        self._require(depth, "max_depth")
        self._require(self._nodes, "max_nodes")
        self._require(self._chars, "max_string_chars")

    def _require(self, amount: int, limit: str) -> None:
        if amount > getattr(self._limits, limit):
            raise ResponseLimitError(f"the document is over its {limit}")


def _forbidden(*_: object) -> NoReturn:
    raise ValueError


def parse_bounded_json(
    response: BoundedHttpResponse | bytes, *, limits: JsonLimits | None = None
) -> Any:
    budget = _Budget(response, limits or JsonLimits())
    charset = getattr(response, "charset", None) or "utf-8"
    try:
        text = budget.body.decode(charset).removeprefix("\N{BYTE ORDER MARK}")
        document = json.loads(text, parse_constant=_forbidden)
    except RecursionError:
        raise ResponseLimitError("the document is over its max_depth") from None
    except (ValueError, LookupError):
        raise ResponseFormatError("the response is not valid JSON") from None
    level, depth = [document], 0
    while level:
        dicts = [value for value in level if isinstance(value, dict)]
        lists = [value for value in level if isinstance(value, list)]
        texts = [value for value in level if isinstance(value, str)]
        texts += [key for each in dicts for key in each]
        depth += bool(dicts or lists)
        budget.spend(depth=depth, nodes=len(level), chars=sum(map(len, texts)))
        level = [item for each in (*lists, *(each.values() for each in dicts)) for item in each]
    return document


def validate_bounded_xml(
    response: BoundedHttpResponse | bytes, *, limits: XmlLimits | None = None
) -> bytes:
    """The body, once it is known to be XML that is within the limits and has no DTD."""
    budget, open_elements = _Budget(response, limits or XmlLimits()), []

    def enter(name: str, attributes: dict[str, str]) -> None:
        open_elements.append(name)
        chars = sum(map(len, attributes.values()))
        budget.spend(depth=len(open_elements), nodes=1 + len(attributes), chars=chars)

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler = _forbidden
    parser.StartElementHandler = enter
    parser.EndElementHandler = lambda _: open_elements.pop()
    parser.CharacterDataHandler = lambda text: budget.spend(chars=len(text))
    try:
        parser.Parse(budget.body, True)
    except (expat.ExpatError, ValueError, LookupError):
        raise ResponseFormatError("the response is not valid XML, or has a DTD") from None
    return budget.body
