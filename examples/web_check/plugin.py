"""A plugin with dependencies: httpx is pure Python, and pydantic has a native module."""

import httpx
from pydantic import BaseModel, HttpUrl

from homeagent import Plugin

plugin = Plugin()


class Visit(BaseModel):
    url: HttpUrl
    status: int | None = None

    def summary(self) -> str:
        return f"{self.url} answers {self.status}" if self.status else f"{self.url} is unreachable"


@plugin.tool
async def status(url: str) -> str:
    """Tell whether a web page is up.

    Args:
        url: The page's full address.
    """
    visit = Visit.model_validate({"url": url})
    try:
        async with httpx.AsyncClient(timeout=10) as client:
            visit.status = (await client.head(str(visit.url))).status_code
    except httpx.TransportError:
        visit.status = None
    return visit.summary()
