"""The routes and the page of `ner-app label`.

The routes give out the user's texts, so all of them need the token. Only the page's own files are
public. Another site's page cannot know the token, and a browser never adds it unasked, as it would
a cookie.
"""

from collections.abc import Collection
from typing import Annotated

from fastapi import FastAPI, Request
from fastapi.responses import Response
from pydantic import BaseModel, ConfigDict, Field

from ner_app.errors import NerAppError
from ner_app.labelling.project import Project, StaleAnswer
from ner_app.server import limits
from ner_app.server.bodies import json_reply
from ner_app.server.hosting import add_page, guarded_app, page_files
from ner_app.text.spans import Span

_EARLIER_TEXTS = 30
# Checking a pattern also makes pydantic refuse half of a surrogate pair, which UTF-8 cannot hold.
_Name = Annotated[str, Field(max_length=limits.NAME_CHARACTERS, pattern=r"^[^\x00]*$")]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _Next(_Body):
    tab: _Name
    wanted: _Name | None = None


class _Mark(_Body):
    start: int
    end: int
    label: _Name


class _Answer(_Body):
    key: _Name
    marks: list[_Mark] | None  # None skips the text.
    replaces: _Name | None = None


class _Undo(_Body):
    tab: _Name
    key: _Name
    version: _Name


class _NewType(_Body):
    name: _Name


def make_app(project: Project, token: str, hosts: Collection[str]) -> FastAPI:
    """Return the application. `Project` says what each route does."""
    page = page_files("labelling_page")
    app = guarded_app(token, hosts, public_paths=page)
    app.exception_handler(NerAppError)(_refuse)
    app.exception_handler(OSError)(_report_disk_error)
    add_page(app, page)

    @app.post("/api/next")
    async def next_text(body: _Next) -> Response:
        return _private_reply({"view": project.next_view(body.tab, body.wanted)})

    @app.get("/api/texts/{key}")
    async def text(key: str) -> Response:
        return _private_reply(project.view(key))

    @app.post("/api/answer")
    async def answer(body: _Answer) -> Response:
        marks = None
        if body.marks is not None:
            marks = [Span(mark.start, mark.end, mark.label) for mark in body.marks]
        return _private_reply({"version": project.answer(body.key, marks, body.replaces)})

    @app.post("/api/undo")
    async def undo(body: _Undo) -> Response:
        return _private_reply(project.take_back(body.tab, body.key, body.version))

    @app.post("/api/types")
    async def add_type(body: _NewType) -> Response:
        return _private_reply({"name": project.add_type(body.name)})

    @app.get("/api/earlier")
    async def earlier(search: str = "") -> Response:
        return _private_reply({"texts": project.earlier(search, _EARLIER_TEXTS)})

    @app.get("/api/summary")
    async def summary() -> Response:
        return _private_reply(project.summary())

    return app


def _private_reply(content: object) -> Response:
    """Return JSON that stays out of the browser's cache on disk."""
    reply = json_reply(content)
    reply.headers["Cache-Control"] = "no-store"
    return reply


async def _refuse(request: Request, error: NerAppError) -> Response:
    return json_reply({"detail": str(error)}, 409 if isinstance(error, StaleAnswer) else 422)


async def _report_disk_error(request: Request, error: OSError) -> Response:
    detail = f"That could not be saved ({error.strerror}). Mend the cause, and try again."
    return json_reply({"detail": detail}, 507)
