"""What any of our servers needs: a port, a guarded application, a page, and uvicorn to run it."""

import socket
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from importlib import metadata, resources

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from starlette.requests import ClientDisconnect

from ner_app.errors import SettingsError
from ner_app.server.bodies import json_reply
from ner_app.server.guard import Guard, protocol_with_timeout

# The operating system queues up to this many connections that the server has yet to accept.
_LISTEN_BACKLOG = 2048
_GRACEFUL_SHUTDOWN_SECONDS = 60
# A field's name comes from the client, so an error message shows only this much of it.
_MAX_FIELD_CHARACTERS = 100
_CONTENT_TYPE_OF_SUFFIX = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cache-Control": "no-cache",  # An upgrade could otherwise mix old and new scripts.
    "X-Content-Type-Options": "nosniff",
}


def listen(host: str, port: int) -> socket.socket:
    """Open the listening socket here, so that a port in use gives a plain message."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_LISTEN_BACKLOG)
    except OSError as error:
        # Python appends " (while attempting to bind on address ...)", which is dropped.
        cause, _, _ = str(error.strerror).partition(" (")
        raise SettingsError(
            f"Cannot listen on {host}:{port} ({cause}): change --host or --port."
        ) from None
    # With Nagle's algorithm on, each answer would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def guarded_app(
    token: str | None, hosts: Collection[str], public_paths: Collection[str] | None
) -> FastAPI:
    """Return an application that has no routes yet. `Guard` says what the arguments do."""
    # FastAPI's own documentation pages would load scripts from elsewhere.
    app = FastAPI(
        title="ner-app", version=metadata.version("ner-app"), docs_url=None, redoc_url=None
    )
    app.add_middleware(Guard, token=token, hosts=hosts, public_paths=public_paths)
    app.exception_handler(RequestValidationError)(_refuse_wrong_shape)
    app.exception_handler(ClientDisconnect)(_ignore_disconnection)
    return app


def run_app(app: FastAPI, listener: socket.socket, client_timeout: float) -> None:
    """Answer requests until Ctrl-C or SIGTERM, and then finish those that were accepted."""
    config = uvicorn.Config(
        app,
        http=protocol_with_timeout(client_timeout),
        ws="none",
        log_level="error",
        access_log=False,
        timeout_graceful_shutdown=_GRACEFUL_SHUTDOWN_SECONDS,
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


async def _refuse_wrong_shape(request: Request, error: RequestValidationError) -> Response:
    """Name the first wrong field. FastAPI's own reply would quote the user's text."""
    problem = error.errors()[0]
    # `loc` is the path to the field, such as ("body", "texts", 0).
    field = ".".join(map(str, problem["loc"]))[:_MAX_FIELD_CHARACTERS]
    detail = f"{field}: {problem['msg']}."
    if problem["loc"][0] == "body" and "json" not in request.headers.get("content-type", ""):
        detail = "Send JSON, with the header `Content-Type: application/json`."
    return json_reply({"detail": detail}, 422)


async def _ignore_disconnection(request: Request, error: Exception) -> Response:
    """Answer a client that has left. Nobody reads this, but it keeps a traceback out of the log."""
    return Response(status_code=400)


def page_files(folder: str) -> dict[str, tuple[bytes, str]]:
    """Read the files of a page. Return each one's content and type, by the path of its route."""
    files = {}
    for file in resources.files("ner_app.server").joinpath(folder).iterdir():
        _, _, suffix = file.name.rpartition(".")
        if suffix in _CONTENT_TYPE_OF_SUFFIX:
            path = "/" if file.name == "index.html" else f"/{file.name}"
            files[path] = file.read_bytes(), _CONTENT_TYPE_OF_SUFFIX[suffix]
    return files


def add_page(app: FastAPI, files: Mapping[str, tuple[bytes, str]]) -> None:
    """Add a route for each file of a page, which is served from memory."""
    for path, (content, content_type) in files.items():
        app.add_api_route(path, _static_endpoint(content, content_type), include_in_schema=False)


def _static_endpoint(content: bytes, content_type: str) -> Callable[[], Awaitable[Response]]:
    async def endpoint() -> Response:
        return Response(content, headers=_PAGE_HEADERS, media_type=content_type)

    return endpoint
