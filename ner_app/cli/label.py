"""The `label` command, which opens a folder of labels and serves the page for labelling."""

import ipaddress
import logging
import secrets
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from ner_app.cli import options
from ner_app.errors import SettingsError, warn
from ner_app.formats.contract import ReadOptions
from ner_app.server import limits
from ner_app.system import expand_path, replacing

log = logging.getLogger(__name__)
_TOKEN_FILE = ".token"
_OWNER_ONLY = 0o600


@options.with_flags(options.reading_texts, options.reading_units)
def label(
    task: Annotated[str, typer.Argument(metavar="TASK", help="ner or classification.")],
    source: Annotated[
        str, typer.Argument(metavar="TEXTFILE", help="Unlabelled texts, in any form `tag` reads.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="For labels.jsonl and model. Repeat it to go on.")
    ],
    types: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="The entity types or the classes. The page can add more."),
    ] = None,
    rules: options.Rules = None,
    from_model: Annotated[
        str | None,
        typer.Option("--from", metavar="MODEL", help="Start from this, not the shipped encoder."),
    ] = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free one.")
    ] = 8001,
    token: Annotated[
        str | None,
        typer.Option(envvar="NER_APP_TOKEN", metavar="SECRET", help="Default: a random one."),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Accept this Host header, as from a proxy; * is any."),
    ] = None,
    **reading: Any,
) -> None:
    """Label texts on a page, while a model learns from them."""
    from ner_app.labelling.answers import LABELS
    from ner_app.labelling.project import open_project
    from ner_app.server.guard import ANY_HOST
    from ner_app.server.hosting import listen, run_app
    from ner_app.server.labelling import make_app

    if token is not None and not token.strip():
        raise SettingsError("The token is empty: give a secret, or leave --token out.")
    folder = expand_path(out)
    # A Chinese or an Arabic keyboard types a comma of its own.
    names = ",".join(types or []).replace("，", ",").replace("،", ",").split(",")
    names = [name for name in names if name.strip()]

    with (
        listen(host, port) as listener,
        open_project(
            task, source, folder, names, rules or (), from_model, ReadOptions(**reading)
        ) as project,
    ):
        address, port = listener.getsockname()[:2]
        allowed_hosts = [host, *(allow_host or [])]
        if not ipaddress.ip_address(address).is_loopback:
            warn("The texts and the token cross the network unencrypted: prefer a tunnel of ssh.")
            if not allow_host:
                allowed_hosts.append(ANY_HOST)

        url = f"http://[{address}]:{port}/" if ":" in address else f"http://{address}:{port}/"
        if token is None:  # A user's own token is not printed, and the page asks for it.
            token = _token_of(folder)
            url += f"#token={quote(token)}"
        app = make_app(project, token, allowed_hosts)
        log.info(f"Label at {url} (Ctrl-C stops)")
        run_app(app, listener, limits.CLIENT_SECONDS)

        summary = project.summary()
        log.info(f"{folder / LABELS} has {summary['labelled']:,} labelled texts.")
        if summary["has_model"] and summary["training"] != "idle":
            log.info("The model lacks the last few, and catches up when you run this again.")


def _token_of(folder: Path) -> str:
    """Return the folder's random token. It is kept, so that an open page outlives a restart."""
    path = folder / _TOKEN_FILE
    if path.exists() and (token := path.read_text().strip()):
        return token
    token = secrets.token_urlsafe()
    with replacing(path) as new:
        new.touch(_OWNER_ONLY)
        new.write_text(token)
    return token
