"""Follows a redaction through its two passes, and draws a bar for one that takes long.

The first pass is measured in bytes of the input, since its amount of text is not yet known. The
second is measured in the characters that the first one counted.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

#: This is told the name of the pass, and the share of it that is done.
Show = Callable[[str, float], None]

_SECONDS_BEFORE_BAR = 1.0  # A quicker run draws nothing.


class Progress:
    """Works out how much of each pass is done. With no `show`, nobody is told."""

    def __init__(self, show: Show = lambda title, share: None) -> None:
        #: This is the size of all the input. Set it in advance if that is several files.
        self.total_bytes = 0
        self._show = show
        self._position: Callable[[], int] = lambda: 0
        self._earlier_bytes = 0  # This is the size of the files before the current one.
        self._searched_bytes = 0.0
        self._bytes_per_character = 0.0
        self._searched_characters = 0
        self._written_characters = 0

    @contextmanager
    def reading(self, size: int, position: Callable[[], int]) -> Iterator[None]:
        """Follow the first pass over a file. `position` says how many of its bytes were read."""
        self._position = position
        self.total_bytes = max(self.total_bytes, self._earlier_bytes + size)
        try:
            yield
        finally:
            self._position = lambda: 0
            self._earlier_bytes += size

    def start_batch(self, characters: int) -> None:
        """Spread the bytes that were just read over their text, which may be a whole workbook."""
        read_bytes = self._earlier_bytes + self._position()
        self._bytes_per_character = max(0, read_bytes - self._searched_bytes) / max(1, characters)

    def searched(self, characters: int) -> None:
        self._searched_characters += characters
        self._searched_bytes += characters * self._bytes_per_character
        self._show("Searching", min(1, self._searched_bytes / max(1, self.total_bytes)))

    def written(self, characters: int) -> None:
        self._written_characters += characters
        self._show("Writing", min(1, self._written_characters / max(1, self._searched_characters)))


@contextmanager
def progress_bars(is_shown: bool) -> Iterator[Progress]:
    """Draw a bar for each pass on standard error. They are wiped when the block ends."""
    if not is_shown:
        yield Progress()
        return
    from rich import progress
    from rich.console import Console

    bars = progress.Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    tasks = {}
    started = time.monotonic()

    def show(title: str, share: float) -> None:
        if title not in tasks:
            tasks[title] = bars.add_task(title, total=1)
        bars.update(tasks[title], completed=share)
        if time.monotonic() - started >= _SECONDS_BEFORE_BAR:
            bars.start()  # This does nothing once the bars are drawn.

    try:
        yield Progress(show)
    finally:
        if bars.live.is_started:
            bars.stop()
