"""Teachers' answers, kept on disk so that no text is labelled twice.

An answer is stored under a hash of its text, so the files hold none of the corpora's words. Those
of the transformers, which take hours to make, are in the repository. A recipe therefore runs
without its teachers, and each round of teaching adds to the rounds before it.
"""

import hashlib
import json
import logging
import lzma
from pathlib import Path

#: The answers of slow teachers are committed here.
KEPT = Path(__file__).with_name("labels")
#: Our own models label millions of words a minute, so their answers are not worth committing.
SCRATCH = Path("runs/teacher-cache")
# The answers are saved after this many texts, which is the most that a kill can cost.
_TEXTS_AT_ONCE = 1000
# With 48 bits, a million texts have about one chance in 3,000 of a false match among 100,000.
_HASH_BYTES = 6

log = logging.getLogger("ner_app")


class Answers:
    """One teacher's answers by text. An answer is anything that JSON can hold.

    The file is a series of xz streams, each with lines of `[hash, answer]`. It only ever grows at
    its end, so git stores little more than each round's new answers.
    """

    def __init__(self, teacher_name, folder=KEPT):
        self._path = folder / f"{teacher_name}.jsonl.xz"
        self._compressed = self._path.read_bytes() if self._path.exists() else b""
        lines = lzma.decompress(self._compressed).splitlines() if self._compressed else []
        self._by_hash = dict(map(json.loads, lines))

    def __contains__(self, text):
        return _hash(text) in self._by_hash

    def __getitem__(self, text):
        return self._by_hash[_hash(text)]

    def add(self, teach, texts):
        """Have `teach`, which maps a list of texts to their answers, label the new ones."""
        new_texts = [text for text in dict.fromkeys(texts) if text not in self]
        for first in range(0, len(new_texts), _TEXTS_AT_ONCE):
            # Texts of like length waste little of a batch on padding.
            batch = sorted(new_texts[first : first + _TEXTS_AT_ONCE], key=len)
            pairs = zip(map(_hash, batch), teach(batch), strict=True)
            self._append([json.dumps(pair, separators=(",", ":")) for pair in pairs])
            log.info(f"{self._path.name}: {first + len(batch):,} of {len(new_texts):,} new texts")

    def _append(self, lines):
        self._by_hash.update(map(json.loads, lines))
        self._compressed += lzma.compress("".join(line + "\n" for line in lines).encode())
        # A rename is atomic, so a kill leaves either the old file or the new one.
        self._path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = self._path.with_suffix(".partial")
        unfinished.write_bytes(self._compressed)
        unfinished.replace(self._path)


def answers(teacher_name, teach, texts, folder=KEPT):
    """Return the answer for each text. `teach` is called only for those that have none yet."""
    known = Answers(teacher_name, folder)
    known.add(teach, texts)
    return [known[text] for text in texts]


def _hash(text):
    return hashlib.blake2b(text.encode(), digest_size=_HASH_BYTES).hexdigest()
