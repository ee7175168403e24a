"""The unlabelled texts, in a temporary SQLite database that both processes read.

A text's key is a hash of it. That drops repeats, names a text in the same way after a restart or in
another file, and shuffles the pool, since the order of the keys is as good as random.
"""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

from ner_app.errors import warn
from ner_app.formats.inputs import InputRow
from ner_app.training.data_sources import duplicate_key

#: A longer text is left out, as nobody could label it on one screen.
LONGEST_TEXT = 20_000
#: One text in this many is kept for scoring, up to the limit below.
SCORING_PERIOD = 6
_MOST_SCORING_TEXTS = 300
_KEY_BYTES = 8

#: A text's key, and the text.
Entry = tuple[str, str]


def key_of(text: str) -> str:
    """Return a hash in hexadecimal. Texts that differ only in case or spaces share one."""
    content = duplicate_key(text).encode(errors="replace")
    return hashlib.blake2b(content, digest_size=_KEY_BYTES).hexdigest()


def write_pool(rows: Iterable[InputRow], path: Path) -> None:
    """Make a pool of the rows' texts, without blank ones and repeats."""
    too_long_count = 0
    first_too_long = None
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA synchronous = OFF")  # Every start makes this file anew.
        database.execute("CREATE TABLE texts (key TEXT PRIMARY KEY, text TEXT)")
        for row in rows:
            if len(row.text) > LONGEST_TEXT:
                too_long_count += 1
                first_too_long = first_too_long or row.place
            elif any(map(str.isalnum, row.text)):
                entry = key_of(row.text), row.text
                database.execute("INSERT OR IGNORE INTO texts VALUES (?, ?)", entry)
    if too_long_count:
        warn(
            f"Texts of over {LONGEST_TEXT:,} characters are left out ({too_long_count:,}, first at "
            f"{first_too_long}): cut them into paragraphs."
        )


class Pool:
    """The texts in their shuffled order. The first few are for scoring, the rest for training."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # Several threads may use it, but only while they hold the project's lock.
        self._database = sqlite3.connect(path, check_same_thread=False)
        (self.size,) = self._database.execute("SELECT count(*) FROM texts").fetchone()
        scoring_count = min(self.size // SCORING_PERIOD, _MOST_SCORING_TEXTS)
        query = "SELECT key FROM texts ORDER BY key LIMIT ?"
        self.scoring_keys = [key for (key,) in self._database.execute(query, [scoring_count])]
        self._last_scoring_key = max(self.scoring_keys, default="")

    def close(self) -> None:
        self._database.close()

    def text(self, key: str) -> str | None:
        row = self._database.execute("SELECT text FROM texts WHERE key = ?", [key]).fetchone()
        return row[0] if row else None

    def is_for_scoring(self, key: str) -> bool:
        return key <= self._last_scoring_key

    def scoring_texts(self) -> Iterator[Entry]:
        return self._between("", self._last_scoring_key)

    def training_texts(self, after: str = "") -> Iterator[Entry]:
        """Yield every text for training once. It starts after this key, and wraps round."""
        after = max(after, self._last_scoring_key)
        above_all_keys = "g"
        return chain(
            self._between(after, above_all_keys), self._between(self._last_scoring_key, after)
        )

    def _between(self, after: str, last: str) -> Iterator[Entry]:
        query = "SELECT key, text FROM texts WHERE key > ? AND key <= ? ORDER BY key"
        return self._database.execute(query, [after, last])
