"""Teachers' answers for a recipe's texts, kept on disk a text at a time."""

import json
import logging
from pathlib import Path

CACHE = Path("runs/teacher-cache")
_AT_ONCE = 1000  # texts; what a kill can cost
log = logging.getLogger("ner_app")


def answers(name, teach, texts):
    """What `teach` gives for each text, in JSON's types. It sees only those that are new."""
    path = CACHE / f"{name}.jsonl"
    CACHE.mkdir(parents=True, exist_ok=True)
    path.touch()
    lines = path.read_text().split("\n")[:-1]  # without any that a kill left unfinished
    known = dict(map(json.loads, lines))
    missing = [text for text in dict.fromkeys(texts) if text not in known]
    for first in range(0, len(missing), _AT_ONCE):
        some = sorted(missing[first : first + _AT_ONCE], key=len)
        new = [json.dumps(pair) for pair in zip(some, teach(some), strict=True)]
        known.update(map(json.loads, new))
        with path.open("r+") as file:
            file.truncate(sum(len(line) + 1 for line in lines))
        with path.open("a") as file:
            file.writelines(line + "\n" for line in new)
        lines += new
        log.info(f"{name}: {first + len(some):,} of {len(missing):,} new texts")
    return [known[text] for text in texts]
