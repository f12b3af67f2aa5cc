"""Parse JSON and XML from outside, within limits."""

import json
import math
from collections import Counter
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
    """Amounts go by the name of their limit."""

    def __init__(
        self, response: BoundedHttpResponse | bytes, limits: JsonLimits | XmlLimits
    ) -> None:
        self.body = response.body if isinstance(response, BoundedHttpResponse) else bytes(response)
        self._limits = limits
        self._spent: Counter[str] = Counter()
        self.require(max_bytes=len(self.body))

    def spend(self, **amounts: int) -> None:
        self._spent.update(amounts)
        self.require(**{limit: self._spent[limit] for limit in amounts})

    def require(self, **amounts: int) -> None:
        for limit, amount in amounts.items():
            if amount > getattr(self._limits, limit):
                raise ResponseLimitError(f"the document is over its {limit}")


def _forbidden(*_: object) -> NoReturn:
    raise ValueError


def parse_bounded_json(
    response: BoundedHttpResponse | bytes, *, limits: JsonLimits | None = None
) -> Any:
    budget = _Budget(response, limits or JsonLimits())

    def whole(digits: str) -> int:
        budget.require(max_number_chars=len(digits))
        return int(digits)

    def fraction(digits: str) -> float:
        budget.require(max_number_chars=len(digits))
        return float(digits) if math.isfinite(float(digits)) else _forbidden()

    try:
        text = budget.body.decode("utf-8-sig")
        document = json.loads(
            text, parse_int=whole, parse_float=fraction, parse_constant=_forbidden
        )
    except RecursionError:
        raise ResponseLimitError("the document is over its max_depth") from None
    except ValueError:
        raise ResponseFormatError("the response is not valid JSON") from None
    level = [document]
    while level:
        dicts = [value for value in level if isinstance(value, dict)]
        lists = [value for value in level if isinstance(value, list)]
        texts = [value for value in level if isinstance(value, str)]
        texts += [key for each in dicts for key in each]
        budget.spend(max_nodes=len(level), max_string_chars=sum(map(len, texts)))
        if dicts or lists:
            budget.spend(max_depth=1)
        level = [item for each in (*lists, *(each.values() for each in dicts)) for item in each]
    return document


def validate_bounded_xml(
    response: BoundedHttpResponse | bytes, *, limits: XmlLimits | None = None
) -> bytes:
    """The body, once it is known to be XML that is within the limits and has no DTD."""
    budget = _Budget(response, limits or XmlLimits())

    def enter(name: str, attributes: dict[str, str]) -> None:
        budget.require(max_name_chars=max(map(len, (name, *attributes))))
        chars = sum(map(len, (*attributes, *attributes.values())))
        budget.spend(max_attributes=len(attributes), max_attribute_chars=chars)
        budget.spend(max_depth=1, max_nodes=1)

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler = _forbidden
    parser.StartElementHandler = enter
    parser.EndElementHandler = lambda _: budget.spend(max_depth=-1)
    parser.CharacterDataHandler = lambda text: budget.spend(max_text_chars=len(text))
    parser.CommentHandler = lambda _: budget.spend(max_nodes=1)
    parser.ProcessingInstructionHandler = lambda *_: budget.spend(max_nodes=1)
    try:
        parser.Parse(budget.body, True)
    except (expat.ExpatError, ValueError, LookupError):
        raise ResponseFormatError("the response is not valid XML, or has a DTD") from None
    return budget.body
