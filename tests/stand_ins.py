"""Models whose answers are known in advance, for testing what is built around a model.

Run as a script, this is the `ner-app` command with the shipped taggers and classifier replaced.
"""

import re
from types import SimpleNamespace

from ner_app.tasks import get_task
from ner_app.tasks.classification.classifier import Classification, WordEffect
from ner_app.tasks.ner.results import Document, Entity
from ner_app.tasks.ner.scores import entity_hash
from ner_app.text.spans import Tokenised

NAMES = {"Ada Lovelace": ("PER", 0.95), "Paris": ("LOC", 0.65), "北京": ("LOC", 0.85)}
OPINIONS = {"great": 0.4, "fine": 0.1, "awful": -0.3}


class WordTokenizer:
    version = 2

    def tokens(self, text):
        return [match.span() for match in re.finditer(r"[\w#]+|\S", text)]


class ReadsEverything:
    def reading_notices(self, texts):
        return [None for _ in texts]


class ListTagger(ReadsEverything):
    """Finds the names in NAMES."""

    task = "ner"
    model = SimpleNamespace(task=get_task(task))
    labels = ("LOC", "PER")
    all_labels = labels
    tokenizer = WordTokenizer()
    history = ()
    entity_hashes = frozenset([entity_hash("paris")])
    source = "hf://tests/list-tagger"
    loaded_with = ()

    def __init__(self):
        self.seen = []

    def pipe(self, texts, min_score=0.0, context=False):
        for item in texts:
            self.seen.append(item)
            text, tokens = item if isinstance(item, Tokenised) else (item, None)
            entities = []
            for match in re.finditer("|".join(NAMES), text):
                label, score = NAMES[match[0]]
                if score >= min_score:
                    entities.append(Entity(match.start(), match.end(), label, match[0], score))
            yield Document(text, entities, tokens)

    def span_scores(self, examples):
        """Give each span a hundredth for each of its characters."""
        for example in examples:
            for start, end, label in example.spans:
                yield (end - start) / 100 if label in self.labels else None


class ListClassifier(ReadsEverything):
    """Adds up the words in OPINIONS."""

    task = "sentiment"
    model = SimpleNamespace(task=get_task(task))
    labels = ("negative", "positive")
    all_labels = labels
    tokenizer = WordTokenizer()
    history = ()
    source = "hf://tests/list-classifier"
    loaded_with = ()

    def pipe(self, texts, explain=False):
        for text in texts:
            if not text.strip():
                yield Classification(text, None, None, {}, [] if explain else None)
                continue
            words = [(s, e, OPINIONS.get(text[s:e], 0.0)) for s, e in self.tokenizer.tokens(text)]
            positive = round(0.5 + sum(opinion for *_, opinion in words), 2)
            probabilities = {"negative": round(1 - positive, 2), "positive": positive}
            label, sign = ("positive", 1) if positive >= 0.5 else ("negative", -1)
            effects = [WordEffect(s, e, text[s:e], sign * opinion) for s, e, opinion in words]
            yield Classification(
                text, label, probabilities[label], probabilities, effects if explain else None
            )


if __name__ == "__main__":
    import ner_app
    from ner_app.cli import main

    models = {None: ListTagger(), "en-ner": ListTagger(), "en-sentiment": ListClassifier()}
    ner_app.load = lambda name, **_: models[name]
    main()
