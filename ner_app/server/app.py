"""The web application: the routes and the page of `serve`."""

from collections.abc import Awaitable, Collection, Sequence
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import Response

from ner_app.display.passages import INK
from ner_app.redaction import STYLES
from ner_app.runtime.predictor import Record
from ner_app.server import bodies, files, label_studio, limits
from ner_app.server.bodies import REFUSALS, json_reply
from ner_app.server.guard import while_connected
from ner_app.server.hosting import add_page, guarded_app, page_files
from ner_app.server.models import ServedModel, choose_model


def make_app(
    models: Sequence[ServedModel], token: str | None = None, hosts: Collection[str] = ()
) -> FastAPI:
    """Return the application. `Guard` says what `token` and `hosts` do."""
    # No GET route here gives a user's text, so none needs the token.
    app = guarded_app(token, hosts, public_paths=None)

    @app.post("/tag", response_model=bodies.Documents, responses=REFUSALS)
    async def tag(body: bodies.TextsToTag, request: Request) -> Response:
        """Find the entities in each text, or label its tokens or the spans that come with it."""
        if body.spans is not None:
            model = choose_model(models, "spans", body.model)
            model.judges(body.sentiment or bool(body.sentiment_model))  # This refuses them.
            return await _reply_with(request, model.classify_spans(body))

        model = choose_model(models, "tag", body.model)
        options: dict[str, Any] = {}
        if model.judges(True if body.sentiment_model else body.sentiment):
            options["sentiment"] = True
            if body.sentiment_model:
                options["sentiment"] = choose_model(models, "spans", body.sentiment_model).predictor
        return await _reply_with(request, model.queue.records(body.texts, **options))

    @app.post("/classify", response_model=bodies.Classifications, responses=REFUSALS)
    async def classify(body: bodies.TextsToClassify, request: Request) -> Response:
        """Give each text's class. `explain` adds how much each word moved the answer."""
        if body.explain and sum(map(len, body.texts)) > limits.EXPLAINED_CHARACTERS:
            limit = f"{limits.EXPLAINED_CHARACTERS:,} characters"
            raise HTTPException(422, f"`explain` takes at most {limit} a request: send less.")
        model = choose_model(models, "classify", body.model)
        return await _reply_with(request, model.queue.records(body.texts, explain=body.explain))

    @app.post("/redact", response_model=bodies.Redactions, responses=REFUSALS)
    async def redact(body: bodies.TextsToRedact, request: Request) -> Response:
        """Give each text without its personal details. It misses some, and is no guarantee."""
        model = choose_model(models, "redact", body.model)
        return await _reply_with(request, model.redact(body))

    @app.get("/health")
    async def health() -> dict[str, object]:
        """Give the labels of each task's first model. The server listens once all are loaded."""
        labels: dict[str, Sequence[str]] = {}
        for model in models:
            labels.setdefault(model.predictor.task, model.labels)
        return {"status": "UP", "labels": labels}

    @app.get("/models")
    async def describe_models() -> Response:
        """Give each model's name, task, commands and labels, and what else the page needs."""
        return json_reply(
            {
                "models": [model.description() for model in models],
                "ink": INK,
                "styles": STYLES,
                "file_bytes": limits.FILE_BYTES,
            }
        )

    app.include_router(label_studio.routes(models))
    app.include_router(files.routes(models))
    add_page(app, page_files("page"))
    return app


async def _reply_with(request: Request, records: Awaitable[list[Record]]) -> Response:
    return json_reply({"results": await while_connected(request, records)})
