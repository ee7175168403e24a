"""The default classifier's test accuracy, beside TF-IDF and logistic regression.

    python benchmarks/classifiers.py CORPORA_FOLDER

Both sides choose their settings on the same dev set, which is the tenth that `train` sets aside.
"""

import random
import sys
from dataclasses import replace
from pathlib import Path

import results
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

import ner_app
from ner_app.runtime.predictor import runnable
from ner_app.tasks.classification.word_pairs import PAIR_TABLE
from ner_app.training.data_sources import split_dev

# These are the baseline's ways to cut a text, of which dev chooses one for each language.
WORD_NGRAMS = [{"token_pattern": r"\w+|[^\w\s]", "ngram_range": (1, n)} for n in (1, 2)]
CHARACTER_NGRAMS = [{"analyzer": "char", "ngram_range": (1, n)} for n in (1, 2, 3)]
INVERSE_REGULARISATIONS = 1, 3, 10, 30


def imdb(corpora):
    files = [corpora / f"imdb/{split}.jsonl.gz" for split in ("train", "test")]
    return [ner_app.read("sentiment", file).examples for file in files]


def shopping_reviews(corpora):
    """This corpus has no split, so a tenth is held out once the duplicates are gone."""
    corpus = ner_app.read("sentiment", corpora / "online_shopping_10_cats/train.csv.gz")
    by_text = {example.text.strip(): example for example in corpus.examples}
    held_out = set(random.Random(0).sample(list(by_text), len(by_text) // 10))
    train = [example for text, example in by_text.items() if text not in held_out]
    test = [example for text, example in by_text.items() if text in held_out]
    return train, test


CORPORA = {
    "IMDB: English film reviews": (imdb, WORD_NGRAMS),
    "Chinese shopping reviews": (shopping_reviews, CHARACTER_NGRAMS),
}


def baseline_accuracy(train, dev, test, ngram_choices):
    def texts(examples):
        return [example.text for example in examples]

    def labels(examples):
        return [example.label for example in examples]

    candidates = []
    for ngrams in ngram_choices:
        vectoriser = TfidfVectorizer(sublinear_tf=True, min_df=2, **ngrams)
        train_features = vectoriser.fit_transform(texts(train))
        dev_features = vectoriser.transform(texts(dev))
        for c in INVERSE_REGULARISATIONS:
            regression = LogisticRegression(C=c, max_iter=300).fit(train_features, labels(train))
            candidates.append((regression.score(dev_features, labels(dev)), vectoriser, regression))
    _, vectoriser, regression = max(candidates, key=lambda candidate: candidate[0])
    return regression.score(vectoriser.transform(texts(test)), labels(test))


def without_word_pairs(classifier):
    weights = dict(classifier.model.weights)
    weights.pop(PAIR_TABLE, None)
    return runnable(replace(classifier.model, weights=weights))


def main(corpora):
    rows = []
    for title, (read_splits, ngram_choices) in CORPORA.items():
        examples, test = read_splits(Path(corpora))
        train, dev, _ = split_dev(examples, seed=0)
        classifier = ner_app.train("sentiment", train, dev=dev)
        report = ner_app.evaluate(classifier, test)
        network_alone = ner_app.evaluate(without_word_pairs(classifier), test).accuracy
        baseline = baseline_accuracy(train, dev, test, ngram_choices)
        accuracies = [100 * share for share in (report.accuracy, network_alone, baseline)]
        rows.append([title, *accuracies, report.calibration_error])
    columns = ["Corpus", "Accuracy", "Network alone", "TF-IDF", "Calibration error"]
    results.record("classifiers", columns, rows, decimals={"Calibration error": 3})


if __name__ == "__main__":
    main(*sys.argv[1:])
