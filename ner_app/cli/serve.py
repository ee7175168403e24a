"""The `serve` command, which loads the models, opens the port and starts the server."""

import ipaddress
import logging
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

import ner_app
from ner_app.cli import options
from ner_app.cli.predict import Context, Int8, Threads
from ner_app.errors import SettingsError, warn
from ner_app.runtime.labeller import Labeller
from ner_app.server import limits
from ner_app.tasks import expect

if TYPE_CHECKING:
    from ner_app.server.models import ServedModel

log = logging.getLogger(__name__)

_ENGLISH_TAGGER = "en-ner"
# With no model named, these are served after the taggers that are chosen by language.
_DEFAULT_MODELS = [_ENGLISH_TAGGER, "en-sentiment"]
_BY_LANGUAGE = "by-language"


def serve(
    models: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="MODEL",
            help="Taggers and classifiers. Default: the shipped tagger for each language, and "
            "en-sentiment.",
        ),
    ] = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free one.")
    ] = 8000,
    token: Annotated[
        str | None,
        typer.Option(envvar="NER_APP_TOKEN", metavar="SECRET", help="Demand this bearer token."),
    ] = None,
    rules: options.Rules = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Accept this Host header, as from a proxy; * is any."),
    ] = None,
    client_timeout: Annotated[
        float, typer.Option(min=0.1, metavar="SECONDS", help="Drop a client that stalls this long.")
    ] = limits.CLIENT_SECONDS,
    batching: Annotated[bool, typer.Option(help="Answer waiting requests together.")] = True,
    context: Context = None,
    sentiment: Annotated[
        bool, typer.Option("--sentiment", help="By default, give each entity its sentiment.")
    ] = False,
    threads: Threads = None,
    int8: Int8 = False,
) -> None:
    """Serve models over HTTP, with a page to try them on."""
    from ner_app.server.app import make_app
    from ner_app.server.guard import ANY_HOST
    from ner_app.server.hosting import listen, run_app

    if token is not None and not token.strip():
        raise SettingsError("The token is empty: give a secret, or leave --token out.")
    loading = {"rules": rules or None, "threads": threads, "int8": int8}
    serving = {"is_batching": batching, "context": context, "sentiment": sentiment}
    served = _load_models(models, loading, serving)
    for flag, is_given in ("rules", rules), ("sentiment", sentiment):
        if is_given and not any(flag in model.task.options for model in served):
            raise SettingsError(
                f"None of these models takes --{flag}: serve a tagger of entities too."
            )

    listener = listen(host, port)
    # With `--port 0`, this gives the port that the operating system chose.
    address, port = listener.getsockname()[:2]
    is_local = ipaddress.ip_address(address).is_loopback
    allowed_hosts = [host, *(allow_host or [])]
    if not is_local and not allow_host:
        allowed_hosts.append(ANY_HOST)
    app = make_app(served, token, allowed_hosts)
    if not is_local and not token:
        warn(f"Anyone who can reach {address} can use these models: set NER_APP_TOKEN.")

    url_host = f"[{address}]" if ":" in address else address
    log.info(f"Serving on http://{url_host}:{port} (Ctrl-C stops)")
    run_app(app, listener, client_timeout)


def _client_names(sources: list[str]) -> dict[str, str]:
    """Return what clients call each model: its folder's name, or its path if two share that."""
    folder_names = {source: Path(source).name or source for source in sources}
    counts = Counter(folder_names.values())
    return {source: name if counts[name] == 1 else source for source, name in folder_names.items()}


def _load_models(
    sources: list[str] | None, loading: dict[str, Any], serving: dict[str, Any]
) -> list["ServedModel"]:
    """Load these models, or the default ones. The options are those of `load` and `ServedModel`."""
    from ner_app.server.models import ServedModel

    served = []
    taggers = None
    if not sources or _ENGLISH_TAGGER in sources:
        taggers = ner_app.load(**loading)
    if taggers and not sources:
        served.append(ServedModel(_BY_LANGUAGE, taggers, _flags(loading), **serving))

    for source, name in _client_names(sources or _DEFAULT_MODELS).items():
        # The English tagger redacts as the command does, with a shipped tagger for each language.
        if taggers and source == _ENGLISH_TAGGER and not Path(source).exists():
            flags = [f"--model={source}", *_flags(loading)]
            served.append(
                ServedModel(name, taggers[source], flags, redacts_with=taggers, **serving)
            )
            continue
        options: dict[str, Any] = {**loading, "rules": None}
        predictor = ner_app.load(source, **options)
        expect(predictor, "serve", lambda task: task.has_labels, name=source)
        # Only a loaded model tells whether it takes rules.
        if loading["rules"] and "rules" in predictor.model.task.options:
            options = loading
            predictor = ner_app.load(source, **options)
        flags = [f"--model={source}", *_flags(options)]
        served.append(ServedModel(name, cast(Labeller, predictor), flags, **serving))
    return served


def _flags(loading: dict[str, Any]) -> list[str]:
    """Return the flags with which the route /file loads a model again, with the same options."""
    flags = [f"--rules={source}" for source in loading["rules"] or ()]
    if loading["threads"]:
        flags.append(f"--threads={loading['threads']}")
    if loading["int8"]:
        flags.append("--int8")
    return flags
