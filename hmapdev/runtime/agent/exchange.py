"""One HTTP request to a provider, which times out on silence and not on length."""

import asyncio
import re
from typing import TYPE_CHECKING, Any

from hmapdev.runtime.agent import bodies
from hmapdev.runtime.agent.answers import ModelError, read_response
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.net.clients import Clients
from hmapdev.runtime.settings.store import Settings
from homeagent.wire.frames import Json

if TYPE_CHECKING:
    import httpx

MAX_ANSWER = 32 << 20
# A model that repeats itself may never stop.
LONGEST_ANSWER_SECONDS = 600

_PATHS = {"embedding": "/embeddings", "transcription": "/audio/transcriptions"}
# An overloaded provider keeps a connection open with blank lines and comments.
_PROGRESS = re.compile(rb"^[ \t]*[^:\s]", re.MULTILINE)


class Exchange:
    def __init__(self, settings: Settings, clients: Clients, provider: str) -> None:
        self._name = provider
        self._provider = settings.config.ai.providers[provider]
        secret = settings.secrets.ai.providers.get(provider)
        self._key = secret.api_key.strip() if secret else ""
        self._clients = clients
        self._received = bytearray()
        # False if the provider was not reached, or answered with an error.
        self.may_be_billed = False

    @property
    def events(self) -> int:
        """How many pieces of a stream have come. Each is about a token."""
        return (b"\n" + self._received).count(b"\ndata:")

    async def post(self, kind: str, fields: Json, patience: float) -> Json:
        content = bodies.encoded(kind, fields)
        self.may_be_billed = True
        try:
            return read_response(kind, await self._post(kind, content, patience))
        except ModelError as error:
            has_gone_silent = error.category == "timeout" and not error.status
            self.may_be_billed = has_gone_silent or self.events > 1
            raise

    async def _post(self, kind: str, content: dict[str, Any], patience: float) -> "httpx.Response":
        await self._clients.load()
        import httpx

        url = self._provider.api_base.rstrip("/") + _PATHS.get(kind, self._provider.endpoint_path)
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        # Sooner, so that a provider that cannot be reached is told from one that is silent.
        reaching = httpx.Timeout(None, connect=patience * 0.9)
        longest = max(LONGEST_ANSWER_SECONDS, patience)
        try:
            client = self._clients.to(url, self._provider.proxy)
            async with (
                asyncio.timeout(longest) as length,
                asyncio.timeout(patience) as silence,
                client.stream(
                    "POST", url, headers=headers, timeout=reaching, **content
                ) as response,
            ):
                async for chunk in response.aiter_bytes():
                    self._received += chunk
                    if len(self._received) > MAX_ANSWER:
                        raise CallError(
                            f"the answer of {self._name} is over {MAX_ANSWER >> 20} MiB"
                        )
                    if _PROGRESS.search(chunk) and not silence.expired():
                        silence.reschedule(asyncio.get_running_loop().time() + patience)
        except TimeoutError:
            detail = (
                f"no end in {longest:g} s" if length.expired() else f"silent for {patience:.3g} s"
            )
            raise ModelError("timeout", detail) from None
        except (httpx.InvalidURL, httpx.LocalProtocolError, ValueError) as error:
            # Their text would quote the key, or the proxy's password.
            detail = f"check the URL, proxy and key of {self._name} ({type(error).__name__})"
            raise ModelError("configuration", detail) from None
        except httpx.HTTPError as error:
            raise ModelError("transport", f"{self._name}: {error!r}") from None
        # The body has been decompressed already.
        response.headers.pop("content-encoding", None)
        body = bytes(self._received)
        return httpx.Response(response.status_code, headers=response.headers, content=body)
