"""Prediction speed from raw text, beside spaCy, BERT and DistilBERT on the same cores.

    python benchmarks/prediction.py CORPORA_FOLDER ner MODEL SPACY_MODEL
    python benchmarks/prediction.py CORPORA_FOLDER sentiment MODEL

The systems take turns, and each turn has text that the system has not seen. Figures are medians.
"""

import gzip
import statistics
import sys
import time
from itertools import cycle, islice
from pathlib import Path

import torch
import transformers

import ner_app
from ner_app.data.reading import read
from ner_app.system import core_count

TURNS = 5


def transformer(kind, name, dtype):
    """Batches of 32 texts of like length, as far as the likeliest labels and no further."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    network = kind.from_pretrained(name, dtype=dtype).eval()

    @torch.inference_mode()
    def run(texts):
        texts = sorted(texts, key=len)
        for first in range(0, len(texts), 32):
            batch = texts[first : first + 32]
            inputs = tokenizer(batch, padding=True, truncation=True, return_tensors="pt")
            network(**inputs).logits.argmax(-1)

    return run


def compare(systems, texts):
    """`systems` gives each one's function, and how many texts it takes in a turn."""
    sources = {name: cycle(texts) for name in systems}
    rates = {name: [] for name in systems}
    for _ in range(TURNS + 1):
        for name, (run, count) in systems.items():
            some = list(islice(sources[name], count))
            start = time.perf_counter()
            run(some)
            seconds = time.perf_counter() - start
            rates[name].append(sum(len(text.split()) for text in some) / seconds)
    medians = {name: statistics.median(found[1:]) for name, found in rates.items()}
    print("| System | Words a second | Ours is |\n|---|---|---|")
    for name, rate in medians.items():
        print(f"| {name} | {rate:,.0f} | {medians['ner-app'] / rate:.1f}× |")


def tagging(corpora, tagger, spacy_model):
    import spacy

    nlp = spacy.load(spacy_model, enable=["ner"])
    with gzip.open(corpora / "wikipedia_en/train.txt.gz", "rt", encoding="utf-8") as lines:
        paragraphs = [line.strip() for line in islice(lines, 40_000) if line.strip()]

    def sentences(texts):
        return [t[s[0][0] : s[-1][1]] for t in texts for s in tagger.tokenizer.sentences(t)]

    kind = transformers.AutoModelForTokenClassification
    bert = transformer(kind, "dslim/bert-base-NER", torch.bfloat16)
    systems = {
        "ner-app": (lambda texts: list(tagger.pipe(texts)), 4000),
        "spaCy, NER only": (
            lambda texts: [doc.ents for doc in nlp.pipe(texts, batch_size=64)],
            300,
        ),
        # Sentences pad less than paragraphs, so BERT is quicker on them.
        "BERT, bfloat16": (lambda texts: bert(sentences(texts)), 80),
    }
    compare(systems, paragraphs)

    seconds = {tagger: [], nlp: []}
    singles = sentences(paragraphs[-500:])[:1000]
    for first in range(0, len(singles), 100):
        for system, found in seconds.items():
            for sentence in singles[first : first + 100]:
                start = time.perf_counter()
                system(sentence)
                found.append(time.perf_counter() - start)
    ours, theirs = (1000 * statistics.median(found) for found in seconds.values())
    print(f"\nOne sentence: {ours:.2f} ms, against spaCy's {theirs:.2f} ms ({ours / theirs:.2f})")


def classifying(corpora, classifier):
    texts = [example.text for example in read("sentiment", corpora / "sst2/test.txt").examples]
    kind = transformers.AutoModelForSequenceClassification
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    systems = {
        # Nothing is cached between calls, so reading the same sentences again is no advantage.
        "ner-app": (lambda some: list(classifier.pipe(some)), len(texts)),
        "DistilBERT, float32": (transformer(kind, name, torch.float32), 256),
        "DistilBERT, bfloat16": (transformer(kind, name, torch.bfloat16), 256),
    }
    compare(systems, texts)


if __name__ == "__main__":
    corpora, task, model, *rest = sys.argv[1:]
    torch.set_num_threads(core_count())
    {"ner": tagging, "sentiment": classifying}[task](Path(corpora), ner_app.load(model), *rest)
