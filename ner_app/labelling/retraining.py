"""Decides when the next round starts, in a thread of the server that waits for the child."""

import logging
import threading
import time
from collections.abc import Callable

from ner_app.errors import NerAppError
from ner_app.labelling.rounds import Outcome, Request, Setup
from ner_app.labelling.worker import Worker

log = logging.getLogger(__name__)
# A round starts at the first short pause after this many changes to the labels.
_CHANGES_A_ROUND = 10
_SHORT_PAUSE_SECONDS = 1.0
# After a long pause any change is enough, so the model ends up with all the labels.
_LONG_PAUSE_SECONDS = 15.0


class Retraining:
    """Keeps `outcome` up with the labels.

    Args:
        snapshot: Gives the answers as they stand.
    """

    def __init__(self, setup: Setup, snapshot: Callable[[], Request]) -> None:
        self.outcome = Outcome()
        #: Why the latest round failed, if it did.
        self.failure = ""
        #: How long the latest round took.
        self.seconds = 0.0
        self._worker = Worker(setup)
        self._snapshot = snapshot
        # The condition guards the four values below it.
        self._condition = threading.Condition()
        self._changes = 0
        self._changed_at = time.monotonic()
        self._is_running = False
        self._is_stopped = False

    def start(self) -> None:
        """Wait for the answers of any model that there is already, and then go on in a thread."""
        self.outcome = self._worker.run(self._snapshot()._replace(may_train=False))
        if self.outcome.is_behind:
            self._changes = _CHANGES_A_ROUND
        threading.Thread(target=self._run_rounds, daemon=True).start()

    def stop(self) -> None:
        with self._condition:
            self._is_stopped = True
            self._condition.notify()
        self._worker.stop()

    def note_change(self) -> None:
        """Say that a text's labels were added, changed or removed."""
        with self._condition:
            self._changes += 1
            self._changed_at = time.monotonic()
            self._condition.notify()

    @property
    def state(self) -> str:
        """This is `training`, `waiting` for more labels or a pause, or `idle`."""
        with self._condition:
            if self._is_running:
                return "training"
            return "waiting" if self._changes else "idle"

    def _run_rounds(self) -> None:
        while self._wait_until_due():
            started = time.monotonic()
            try:
                self.outcome = self._worker.run(self._snapshot())
                self.failure = ""
            except NerAppError as error:
                self.failure = f"The model could not be retrained. {error}"
                if not self._is_stopped:
                    log.warning(f"{self.failure} The labels are saved as before.")
            self.seconds = time.monotonic() - started
            with self._condition:
                self._is_running = False

    def _wait_until_due(self) -> bool:
        """Return True when a round should start, or False when the server stops."""
        with self._condition:
            while not self._is_stopped:
                # Until there is a model, any answer may be the one that allows the first.
                has_enough = self._changes >= _CHANGES_A_ROUND or not self.outcome.has_model
                pause = _SHORT_PAUSE_SECONDS if has_enough else _LONG_PAUSE_SECONDS
                remaining = self._changed_at + pause - time.monotonic()
                if self._changes and remaining <= 0:
                    self._changes = 0
                    self._is_running = True
                    return True
                self._condition.wait(remaining if self._changes else None)
            return False
