"""The `ner-app` command: its list of subcommands, and how its messages reach standard error."""

import atexit
import gc
import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Annotated

import typer

from ner_app.cli.options import GroupedHelp
from ner_app.errors import NerAppError, NerAppWarning
from ner_app.system import before_tensorflow, guarding_files, start_tensorflow
from ner_app.text.scripts import inert

# This maps each command to its module: `"tag": "predict"` is `ner_app.cli.predict.tag`.
_COMMANDS = {
    "train": "train",
    "sweep": "train",
    "distill": "train",
    "evaluate": "analysis",
    "tag": "predict",
    "redact": "redact",
    "restore": "redact",
    "classify": "predict",
    "generate": "generate",
    "score": "generate",
    "diagnose": "analysis",
    "export": "sharing",
    "models": "sharing",
    "push": "sharing",
    "serve": "serve",
    "convert": "data",
    "inspect": "data",
    "audit": "analysis",
    "suggest": "analysis",
    "label": "label",
}
_CLOSED_PIPE = 141  # A shell reports this status for a program that SIGPIPE ended.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def main() -> None:
    """Run the command that the process's arguments name."""
    arguments = sys.argv[1:]
    before_tensorflow.add(start_tensorflow)
    # Searching for reference cycles takes a tenth of a short command's time. So it is done less
    # often, and the searches at exit are made to skip every object.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_common_options)
    if arguments and arguments[0] in _COMMANDS:
        # Loading only the command that was asked for keeps `tag` quick to start.
        _add_command(app, arguments[0])
    else:
        for name in _COMMANDS:
            _add_command(app, name)
    with _plain_messages():
        # Given no arguments, typer on Windows would expand "*" and "%NAME%" in texts to be tagged.
        app(arguments, prog_name="ner-app")


def _add_command(app: typer.Typer, name: str) -> None:
    module_name = _COMMANDS[name]
    function = getattr(import_module(f"{__name__}.{module_name}"), name)
    # The commands that train have too many options for one list.
    help_class = GroupedHelp if module_name == "train" else None
    # A context manager from `contextmanager` also works as a decorator.
    command = _reporting_errors()(function)
    app.command(name, cls=help_class)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("ner-app", version("ner-app"))
        raise typer.Exit


def _common_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find names, classify sentiment and generate text with recurrent networks."""


def _print_message(message: str) -> None:
    # A message may quote the user's data, so its control characters are escaped. sys.stderr is
    # looked up each time, because a progress bar replaces it.
    print(inert(message), file=sys.stderr, flush=True)


class _MessageHandler(logging.Handler):
    """Prints each log record as a plain line."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            _show_warning(record.getMessage())
        else:
            _print_message(record.getMessage())


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    _print_message(f"warning: {message}")


@contextmanager
def _plain_messages() -> Iterator[None]:
    """Print our warnings and notes as plain lines, and keep libraries' warnings quiet."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console's encoding may lack some characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("ner_app")
    logger.setLevel(logging.INFO)
    handler = _MessageHandler()
    logger.addHandler(handler)
    # Libraries' records are printed only when the root logger has no handler.
    silence = logging.NullHandler()
    logging.root.addHandler(silence)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.simplefilter("always", NerAppWarning)
            warnings.showwarning = _show_warning
            yield
    finally:
        logger.removeHandler(handler)
        logging.root.removeHandler(silence)


@contextmanager
def _reporting_errors() -> Iterator[None]:
    """End a command that meets a user's mistake with one message and no traceback."""
    try:
        with guarding_files():
            yield
        # A full disk or a closed pipe should be met here, and not when Python exits.
        sys.stdout.flush()
    except BrokenPipeError:
        _flush_or_discard_output()
        raise typer.Exit(_CLOSED_PIPE) from None
    except (NerAppError, OSError, ModuleNotFoundError) as error:
        _flush_or_discard_output()
        _print_message(f"error: {_describe(error)}")
        raise typer.Exit(1) from None


def _flush_or_discard_output() -> None:
    """Write the results so far, or drop them where Python would complain of them at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        # Redirecting standard output to the null device lets Python's last flush succeed.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _describe(error: Exception) -> str:
    """Return an error's message, with a remedy if it is one of Python's own errors."""
    if isinstance(error, ModuleNotFoundError):
        # An install for prediction alone lacks the libraries for training.
        return f"This needs {error.name}: run `pip install .` in ner-app's clone to get it."
    if not (isinstance(error, OSError) and error.strerror):
        return str(error)
    # For an operation on two paths, such as a rename, `filename2` is the destination.
    path = error.filename2 or error.filename
    if path is None:
        return f"{error.strerror}."
    return f"{path}: {error.strerror}. Check the path and its permissions."
