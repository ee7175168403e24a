"""The corpora in which people labelled the sentiment towards spans, and how they are split."""

import gzip
import json
import re
import zlib
from dataclasses import replace

from ner_app import read
from ner_app.tasks.spans.data import LabelledSpans
from ner_app.text.spans import Span
from ner_app.training.data_sources import duplicate_key

# CEBaB judges four aspects of a whole review. These are the words that name each outright.
_CEBAB_WORDS = {
    "food": "food",
    "service": "service",
    "ambiance": "ambiance|ambience|atmosphere",
    "noise": "noise",
}


def labelled(corpora, split):
    """Return the examples of each corpus. `split` is train, dev or test."""
    return {
        "MAMS": read("spans", corpora / f"mams/{split}.xml").examples,
        "NewsMTSC": read("spans", corpora / f"newsmtsc/{split}.jsonl.gz").examples,
        "SEntFiN": sentfin(corpora, split),
        "CEBaB": [example for example in cebab(corpora, split) if example.spans],
    }


def sentfin(corpora, split):
    """SEntFiN has no splits, so a headline's checksum decides: a fifth is test, and 4% is dev."""

    def split_of(example):
        checksum = zlib.crc32(duplicate_key(example.text).encode())
        if checksum % 5 == 0:
            return "test"
        return "dev" if checksum % 25 == 1 else "train"

    examples = read("spans", corpora / "sentfin/train.csv").examples
    return [example for example in examples if example.spans and split_of(example) == split]


def cebab(corpora, split):
    """Yield each review, with a span for each aspect that it names once and clearly judges."""
    if split == "train":
        content = gzip.decompress((corpora / "cebab/train.json.gz").read_bytes())
    else:
        content = (corpora / f"cebab/{split}.json").read_bytes()
    for row in json.loads(content):
        text = row["description"]
        spans = []
        for aspect, words in _CEBAB_WORDS.items():
            label = row[f"{aspect}_aspect_majority"].lower()
            matches = list(re.finditer(rf"\b({words})\b", text, re.IGNORECASE))
            if len(matches) == 1 and label in ("negative", "positive"):
                spans.append(Span(*matches[0].span(), label))
        yield LabelledSpans(text, sorted(spans))


def with_further_mentions(corpora, examples):
    """Give a person's class in NewsMTSC's training set to their other mentions, such as "him"."""
    further = {}
    for line in gzip.decompress((corpora / "newsmtsc/train.jsonl.gz").read_bytes()).splitlines():
        row = json.loads(line)
        for target in row["targets"]:
            key = row["sentence_normalized"], target["from"]
            further[key] = target.get("further_mentions", [])

    for example in examples:
        spans = list(example.spans)
        for span in example.spans:
            for mention in further.get((example.text, span.start), []):
                start, end = mention["from"], mention["to"]
                is_apart = all(end + 1 < other.start or other.end + 1 < start for other in spans)
                if is_apart and example.text[start:end] == mention["mention"]:
                    spans.append(Span(start, end, span.label))
        yield replace(example, spans=sorted(spans))
