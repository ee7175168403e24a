"""Rebuild models/en-details: python -m recipes.en_details CORPORA_FOLDER"""

import sys
from pathlib import Path

import ner_app
from ner_app.tasks.ner.detail_finder import paragraph_tokens
from recipes import shipping
from recipes.en_details import passages
from recipes.plain_text import TOKENIZER


def as_records(texts_and_spans):
    """Cut texts as `redact` does for this tagger, and give each token its IOB2 tag."""
    tokens = paragraph_tokens(TOKENIZER, [text for text, _ in texts_and_spans])
    records = [{"tokens": [], "ner_tags": []} for _ in texts_and_spans]
    previous = None
    for word, start, end, index in zip(
        tokens.words, tokens.starts.tolist(), tokens.ends.tolist(), tokens.text, strict=True
    ):
        _, spans = texts_and_spans[index]
        span = next((span for span in spans if span[0] < end and start < span[1]), None)
        tag = "O"
        if span:
            tag = f"{'I' if (index, span) == previous else 'B'}-{span[2]}"
        previous = (index, span)
        records[index]["tokens"].append(word)
        records[index]["ner_tags"].append(tag)
    return records


def train(training, dev, out, **changes):
    return ner_app.train(
        "ner",
        as_records(training),
        dev=as_records(dev),
        out=out,
        from_model="en-encoder",
        config=Path(__file__).with_name("settings.toml"),
        resume=True,
        **changes,
    )


if __name__ == "__main__":
    corpora = Path(sys.argv[1])
    out = shipping.RUNS / "en-details"
    train(passages.training_set(corpora), passages.dev_set(corpora), out)
    shipping.ship(out, "en-details")
