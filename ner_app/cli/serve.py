"""The `serve` command, which loads the models, opens the port and starts the server."""

import ipaddress
import logging
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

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

_DEFAULT_MODELS = ["en-ner", "en-sentiment"]


def serve(
    models: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="MODEL", help="Taggers and classifiers. Default: en-ner and en-sentiment."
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
    threads: Threads = None,
    int8: Int8 = False,
) -> None:
    """Serve models over HTTP, with a page to try them on."""
    from ner_app.server.app import make_app
    from ner_app.server.guard import ANY_HOST
    from ner_app.server.hosting import listen, run_app

    if token is not None and not token.strip():
        raise SettingsError("The token is empty: give a secret, or leave --token out.")
    served = []
    for source, name in _client_names(models or _DEFAULT_MODELS).items():
        served.append(_load_model(source, name, rules, threads, int8, batching, context))
    if rules and not any("rules" in model.predictor.model.task.options for model in served):
        raise SettingsError("None of these models takes --rules: serve a tagger of entities too.")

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


def _load_model(
    source: str,
    name: str,
    rules: list[str] | None,
    threads: int | None,
    int8: bool,
    batching: bool,
    context: bool | None,
) -> "ServedModel":
    """Load a model, and note the flags with which the route /file loads it again."""
    from ner_app.server.models import ServedModel

    predictor = ner_app.load(source, threads=threads, int8=int8)
    expect(predictor, "serve", lambda task: task.has_labels, name=source)
    flags = [f"--model={source}"]
    if threads:
        flags.append(f"--threads={threads}")
    if int8:
        flags.append("--int8")
    # Only a loaded model tells whether it takes rules.
    if rules and "rules" in predictor.model.task.options:
        predictor = ner_app.load(source, threads=threads, int8=int8, rules=rules)
        flags += [f"--rules={rule_source}" for rule_source in rules]
    return ServedModel(name, cast(Labeller, predictor), flags, batching, context)
