"""What the routes share: refusing a request, and reading its body."""

from typing import Any, TypeVar

import msgspec
from aiohttp import web

from hmapdev.base.errors import HmapError
from hmapdev.runtime import codec
from hmapdev.runtime.errors import CallError

Query = TypeVar("Query")


class RefusalError(HmapError):
    """Becomes an answer with this status, and an `error` key beside any others."""

    def __init__(self, status: int, error: str, **more: Any) -> None:
        super().__init__(error, hint=more.get("details", ""))
        self.status = status
        self.body = {"error": error, **more}


async def json_body(request: web.Request, kind: Any) -> Any:
    try:
        return codec.checked(codec.loads(await request.read() or b"{}"), kind, "the body")
    except web.HTTPRequestEntityTooLarge:
        limit = request.client_max_size >> 20
        raise RefusalError(413, f"the body may be at most {limit} MiB") from None
    except (ValueError, RecursionError, CallError) as error:
        raise RefusalError(400, f"bad JSON: {error}") from None


def query_of(request: web.Request, kind: type[Query]) -> Query:
    try:
        return msgspec.convert(dict(request.query), kind, strict=False)
    except msgspec.ValidationError as error:
        raise RefusalError(400, f"bad query: {error}") from None


def flag(request: web.Request, name: str) -> bool:
    return request.query.get(name) == "true"
