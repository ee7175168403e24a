"""What protects the server from its clients: checks on each request, and deadlines.

The deadlines need a subclass of uvicorn's HTTP protocol. Uvicorn times only the pause between
requests, and middleware cannot help, because it never sees unfinished headers and cannot drop a
connection. Hypercorn has a timeout for reading, but none for a client that ignores its reply, and
it sends no 408.
"""

import asyncio
import hmac
import ipaddress
import json
from base64 import b64decode
from collections.abc import Awaitable, Collection, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import TypeVar

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ner_app.server import limits

ANY_HOST = "*"
_BODY_BYTES_OF_ROUTE = {"/predict": limits.TASKS_BYTES, "/file": limits.FILE_BYTES}

T = TypeVar("T")


class Guard:
    """Middleware that checks a request's host, token and size before its body is parsed.

    Every request needs the token, except a GET of one of the `public_paths`. A server none of whose
    GET routes gives users' text or a model's answers passes None, which makes them all public.

    The `Host` header must name loopback or one of `hosts`. Any web page could otherwise reach a
    local server by pointing its own name at 127.0.0.1 (DNS rebinding).
    """

    def __init__(
        self,
        app: ASGIApp,
        token: str | None,
        hosts: Collection[str],
        public_paths: Collection[str] | None,
    ) -> None:
        self._app = app
        self._public_paths = public_paths
        self._hosts = {_host_name(host) for host in hosts}
        self._token = (token or "").encode(errors="surrogateescape").strip()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        max_bytes = _BODY_BYTES_OF_ROUTE.get(scope["path"], limits.BODY_BYTES)
        try:
            self._check_host(_host_name(headers.get("host", "localhost")))
            if self._token and not self._is_public(scope):
                self._check_token(headers.get("authorization", ""))
            _check_size(int(headers.get("content-length", 0)), max_bytes)
        except HTTPException as error:
            refusal = JSONResponse({"detail": error.detail}, error.status_code, error.headers)
            await refusal(scope, receive, send)
            return

        # A body that comes in chunks states no length, so it is also counted as it arrives.
        received_bytes = 0

        async def receive_and_count() -> Message:
            nonlocal received_bytes
            message = await receive()
            received_bytes += len(message.get("body", b""))
            _check_size(received_bytes, max_bytes)
            return message

        await self._app(scope, receive_and_count, send)

    def _is_public(self, scope: Scope) -> bool:
        if scope["method"] not in ("GET", "HEAD"):
            return False
        return self._public_paths is None or scope["path"] in self._public_paths

    def _check_host(self, name: str) -> None:
        if ANY_HOST in self._hosts or name in self._hosts or _is_loopback(name):
            return
        remedy = "Use localhost, or behind a proxy give the command that name with --allow-host."
        raise HTTPException(403, f"This server is not the host {name[:80]!a}. {remedy}")

    def _check_token(self, authorization: str) -> None:
        token = _token_in(authorization)
        if not token:
            detail = "Send the server's token, in the header `Authorization: Bearer TOKEN`."
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        if not hmac.compare_digest(token, self._token):
            detail = "The token is wrong: send the one that the server was given."
            raise HTTPException(401, detail, {"WWW-Authenticate": 'Bearer error="invalid_token"'})


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        detail = f"The body is over {max_bytes:,} bytes, which is the limit. Send less at once."
        raise HTTPException(413, detail)


def _host_name(host: str) -> str:
    """Return the host in lower case, without its port or an IPv6 address's brackets."""
    name, _, port = host.rpartition(":")
    is_bare_ipv6 = ":" in name and not name.endswith("]")
    if name and port.isdecimal() and not is_bare_ipv6:
        host = name
    return host.lower().strip("[]").removesuffix(".")


def _is_loopback(name: str) -> bool:
    if name == "localhost" or name.endswith(".localhost"):
        return True
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _token_in(authorization: str) -> bytes:
    """Return the token in an `Authorization` header, or no bytes if it has none."""
    scheme, _, credentials = authorization.encode("latin-1").partition(b" ")
    if scheme.lower() == b"bearer":
        return credentials.strip()
    if scheme.lower() == b"basic":  # Label Studio can send only a name and a password.
        try:
            _, _, password = b64decode(credentials).partition(b":")
        except ValueError:
            return b""
        return password.strip()
    return b""


def require_content_type(request: Request, content_type: str) -> None:
    """Refuse a request with any other `Content-Type`.

    This prevents cross-site request forgery: a browser lets another site's page send the types
    that we require only after a CORS preflight, which this server does not grant.
    """
    media_type, _, _ = request.headers.get("content-type", "").partition(";")
    if media_type.strip().lower() != content_type:
        raise HTTPException(422, f"Send the body with the header `Content-Type: {content_type}`.")


class Slots:
    """A semaphore that refuses a request with status 429 where an ordinary one would wait."""

    def __init__(self, count: int, noun: str) -> None:
        self._free = count
        self._refusal = f"{count} {noun} are under way, which is the limit. Try again soon."

    @contextmanager
    def take(self) -> Iterator[None]:
        """Hold one slot while the block runs."""
        if self._free == 0:
            raise HTTPException(429, self._refusal, {"Retry-After": "5"})
        self._free -= 1
        try:
            yield
        finally:
            self._free += 1


async def while_connected(request: Request, work: Awaitable[T]) -> T:
    """Return the result of `work`, or cancel it if the client leaves first.

    The body must have been read, so that the request's next message can only be a disconnection.
    """
    working = asyncio.ensure_future(work)
    disconnection = asyncio.ensure_future(request.receive())
    disconnection.add_done_callback(lambda _: working.cancel())
    try:
        return await working
    except asyncio.CancelledError:
        if disconnection.done():
            raise ClientDisconnect from None
        raise
    finally:
        disconnection.cancel()


def protocol_with_timeout(seconds: float) -> type[asyncio.Protocol]:
    """Return a protocol class for uvicorn, which drops a client that stalls for this long."""

    class Protocol(_TimedProtocol):
        timeout_seconds = seconds

    return Protocol


class _TimedProtocol(HttpToolsProtocol):
    """Closes a connection whose client stalls, in its headers, its body or reading the reply."""

    timeout_seconds: float
    _read_timer: asyncio.TimerHandle | None = None
    _write_timer: asyncio.TimerHandle | None = None
    _received_bytes = 0  # This counts from when the read timer was started.
    _is_in_body = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_read_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        _cancel(self._read_timer)
        _cancel(self._write_timer)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._read_timer is None:
            self._start_read_timer()
        self._received_bytes += len(data)
        super().data_received(data)
        if not self._is_in_body and self._received_bytes > limits.HEADER_BYTES:
            self._refuse(431, f"The headers are over {limits.HEADER_BYTES:,} bytes: send fewer.")

    def on_headers_complete(self) -> None:
        self._is_in_body = True
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        _cancel(self._read_timer)
        self._read_timer = None
        self._received_bytes = 0
        self._is_in_body = False
        super().on_message_complete()

    def pause_writing(self) -> None:
        """Give the client time to take what is buffered, at the slowest rate that is allowed."""
        super().pause_writing()
        draining_seconds = self.transport.get_write_buffer_size() / limits.SLOWEST_BYTES_PER_SECOND
        seconds = self.timeout_seconds + draining_seconds
        self._write_timer = self.loop.call_later(seconds, self.transport.abort)

    def resume_writing(self) -> None:
        _cancel(self._write_timer)
        super().resume_writing()

    def _start_read_timer(self) -> None:
        self._read_timer = self.loop.call_later(self.timeout_seconds, self._check_progress)
        self._received_bytes = 0

    def _check_progress(self) -> None:
        """Decide, when the read timer ends, whether it is the client that is too slow."""
        # In uvicorn, `cycle` is the current request and its response, and `pipeline` holds the
        # requests that wait behind it on this connection.
        has_unanswered_request = self.cycle is not None and not self.cycle.response_complete
        waits_for_server = bool(self.pipeline) or (has_unanswered_request and not self._is_in_body)
        is_fast_enough = (
            self._received_bytes >= limits.SLOWEST_BYTES_PER_SECOND * self.timeout_seconds
        )
        is_in_headers = self._received_bytes > 0 and not self._is_in_body

        if waits_for_server or (has_unanswered_request and is_fast_enough):
            self._start_read_timer()
        elif has_unanswered_request or is_in_headers:
            cause = f"The request stalled for {self.timeout_seconds:g} s."
            self._refuse(408, f"{cause} Send it again, whole.")
        else:
            # Nothing was asked, or this is the rest of a body that has had its answer.
            self.transport.close()

    def _refuse(self, status: int, detail: str) -> None:
        """Answer without the application, and close the connection."""
        body = json.dumps({"detail": detail})
        lines = [
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}",
            "connection: close",
            "content-type: application/json",
            f"content-length: {len(body)}",
            "",
            body,
        ]
        self.transport.write("\r\n".join(lines).encode())
        self.transport.close()


def _cancel(timer: asyncio.TimerHandle | None) -> None:
    if timer:
        timer.cancel()
