"""One request with its redirects, and no I/O: either HTTP library can drive it."""

from collections.abc import Collection, Mapping
from urllib.parse import urljoin

from homeagent.wire.frames import Json
from homeagent_xiaoqing.web import model
from homeagent_xiaoqing.web.model import Origin, RedirectPolicyError

_RESERVED = {"allow_redirects", "auto_decompress", "headers", "method", "stream", "url"}
_CREDENTIAL_HEADERS = ("authorization", "cookie", "proxy-authorization")


class Exchange:
    """Send `method`, `url` and `options` until `is_final` says that the response is to be read."""

    def __init__(
        self,
        method: str,
        url: str,
        *,
        limits: model.BodyLimits,
        mime_policy: model.MimePolicy | None = None,
        redirect_policy: model.RedirectPolicy | None = None,
        success_statuses: Collection[int] = (200,),
        headers: Mapping[str, str] | None = None,
        request_kwargs: Json | None = None,
        accept_encoding: str = "gzip, deflate",
    ) -> None:
        if reserved := _RESERVED.intersection(request_kwargs or ()):
            raise ValueError(f"request_kwargs may not set {', '.join(sorted(reserved))}")
        if accept_encoding not in ("identity", "gzip, deflate"):
            raise ValueError('accept_encoding must be "identity" or "gzip, deflate"')
        self.method, self.url = method.upper(), str(url)
        self.limits, self.mime_policy = limits, mime_policy
        self.options: Json = dict(request_kwargs or {}, allow_redirects=False)
        self.options["headers"] = _without(headers or {}, "accept-encoding")
        self.options["headers"]["Accept-Encoding"] = accept_encoding
        self._origin = _origin(self.url)
        self._successes = success_statuses
        self._policy = redirect_policy or model.RedirectPolicy()
        self._hops = self._policy.max_hops

    def is_final(self, status: int, headers: Mapping[str, str]) -> bool:
        if status in model.REDIRECT_STATUSES:
            self._redirect(headers.get("Location"))
            return False
        if status not in self._successes:
            raise model.HttpStatusError(status)
        return True

    def _redirect(self, location: str | None) -> None:
        if self.method not in ("GET", "HEAD") or not self._hops or not location:
            raise RedirectPolicyError("the response is a redirect that cannot be followed")
        try:
            url = urljoin(self.url, location)
        except ValueError:
            raise RedirectPolicyError("a redirect leads to no valid URL") from None
        origin = _origin(url)
        if not self._policy.permits(self._origin, origin):
            raise RedirectPolicyError("a redirect leads where its policy does not allow")
        dropped = {"params"}
        if origin != self._origin:
            self.options["headers"] = _without(self.options["headers"], *_CREDENTIAL_HEADERS)
            dropped |= {"auth", "cookies"}
        self.options = {key: value for key, value in self.options.items() if key not in dropped}
        self.url, self._origin = url, origin
        self._hops -= 1


def _origin(url: str) -> Origin:
    try:
        return Origin.of(url)
    except ValueError:
        raise RedirectPolicyError("a URL must be absolute http(s), with no user name") from None


def _without(headers: Mapping[str, str], *names: str) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() not in names}
