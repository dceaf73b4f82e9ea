"""Host, origin, token and request-size checks, and the security headers of every response."""

from dataclasses import dataclass
from secrets import compare_digest

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_REQUEST_BYTES = 2**22
LOOPBACK_HOSTS = {"localhost", "127.0.0.1", "::1"}
PUBLIC_PATHS = {"/", "/page.css", "/page.js", "/dom.js", "/api.js"}  # static files need no token
SECURITY_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; img-src data:; frame-ancestors 'none'"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


@dataclass
class SecurityMiddleware:
    """Without a token, the Host header must be a loopback name, which prevents DNS rebinding."""

    app: ASGIApp
    token: str | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            await send({**message, "headers": [*message.get("headers", []), *SECURITY_HEADERS]})

        app = self.app
        if rejection := self._check_request(scope["path"], Headers(scope=scope)):
            status_code, detail = rejection
            app = JSONResponse({"detail": detail}, status_code)
        await app(scope, receive, send_with_headers)

    def _check_request(self, path: str, headers: Headers) -> tuple[int, str] | None:
        """Return the status code and message with which to reject the request, or None."""
        host = headers.get("host", "")
        hostname = host if host.endswith("]") else host.rsplit(":", 1)[0]
        if self.token is None and hostname.strip("[]").lower() not in LOOPBACK_HOSTS:
            return 403, "the Host header must be localhost or a loopback address"
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return 403, "cross-origin requests are not allowed"
        if self.token and path not in PUBLIC_PATHS and not self._has_valid_token(headers):
            return 401, "open the full URL that was printed, or send `Authorization: Bearer TOKEN`"
        if "transfer-encoding" in headers:
            return 411, "send a Content-Length header instead of Transfer-Encoding"
        if int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            return 413, f"the request body exceeds {MAX_REQUEST_BYTES // 2**20} MiB; split it"
        return None

    def _has_valid_token(self, headers: Headers) -> bool:
        authorization = headers.get("authorization", "")
        return compare_digest(authorization.encode(), f"Bearer {self.token}".encode())
