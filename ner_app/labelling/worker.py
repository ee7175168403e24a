"""The child process that runs the rounds, so that training never holds up the page.

It lives as long as the server does, because TensorFlow takes seconds to import.
"""

import logging
import multiprocessing
import os
import signal
import threading
import warnings
from multiprocessing.connection import Connection
from typing import Any

from ner_app.errors import NerAppError, TrainingError
from ner_app.labelling.rounds import Outcome, Request, Rounds, Setup
from ner_app.system import before_tensorflow, start_tensorflow


class Worker:
    """The server's end of the child. A child that has died is replaced at the next round."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._process: Any = None
        self._connection: Any = None

    def run(self, request: Request) -> Outcome:
        """Have the child run a round, and wait for it."""
        if not (self._process and self._process.is_alive()):
            self._start()
        try:
            self._connection.send(request)
            reply = self._connection.recv()
        except (EOFError, OSError):
            self._process.join()
            raise TrainingError(
                f"The training process ended with status {self._process.exitcode}. If memory ran "
                "out, close other programs."
            ) from None
        if isinstance(reply, str):
            raise TrainingError(reply)
        return reply

    def stop(self) -> None:
        if self._process:
            self._process.kill()  # It replaces its files whole, so any moment is safe.
            self._process.join()

    def _start(self) -> None:
        # A forked child would inherit the server's threads' locks, its port and its folder's lock.
        context = multiprocessing.get_context("spawn")
        self._connection, child_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(self._setup, child_end), daemon=True)
        self._process.start()
        child_end.close()


def _serve(setup: Setup, connection: Connection) -> None:
    """Answer each request with an outcome, or with the message of what went wrong."""
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches both, and the server acts on it.
    before_tensorflow.add(start_tensorflow)
    # The notes and warnings of `train` would be repeated in every round.
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)

    rounds = None
    while True:
        try:
            request = connection.recv()
        except EOFError:
            return
        try:
            rounds = rounds or Rounds(setup)
            reply: Outcome | str = rounds.run(request)
        except (NerAppError, OSError) as error:
            reply = str(error)
        connection.send(reply)


def _exit_with_parent() -> None:
    """End this process as soon as the server ends, even if the server was killed outright."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(0)
