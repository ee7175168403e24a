"""Whether `--explain` finds the words that matter, beside leaving out one word at a time.

    python benchmarks/explanation.py CORPORA_FOLDER

This is the deletion test. The words that a method ranks highest are deleted, and the probability of
the first answer is read again. The lower it falls, the more faithful the method is.
"""

import random
import sys
from pathlib import Path

import numpy as np
import results

import ner_app

MODEL = "en-sentiment"
SENTENCES = 200
FEWEST_WORDS = 4
DELETED_SHARES = 0, 0.1, 0.2, 0.3, 0.5


def probabilities(classifier, word_lists, label):
    answers = classifier.pipe(" ".join(words) for words in word_lists)
    return np.array([answer.probabilities[label] for answer in answers])


def shapley_values(classifier, words, label):
    answer = classifier(" ".join(words), explain=True)
    return np.array([word.effect for word in answer.explanation])


def leave_one_out(classifier, words, label):
    shortened = [words[:place] + words[place + 1 :] for place in range(len(words))]
    return -probabilities(classifier, shortened, label)


def at_random(classifier, words, label):
    return np.random.default_rng(len(words)).random(len(words))


# Each method gives every word an importance for the label.
METHODS = {
    "`--explain`": shapley_values,
    "Leaving out one word at a time": leave_one_out,
    "Chance": at_random,
}


def after_deleting(classifier, words, method):
    """Return the first answer's probability after each share of the words is deleted."""
    label = classifier(" ".join(words)).label
    most_important_first = np.argsort(-method(classifier, words, label), kind="stable")
    remainders = []
    for share in DELETED_SHARES:
        deleted = set(most_important_first[: int(np.ceil(share * len(words)))])
        remainders.append([word for place, word in enumerate(words) if place not in deleted])
    return probabilities(classifier, remainders, label)


def sample(classifier, path):
    """Return random texts as words, of those that split alike once spaces join their words."""

    def words_of(text):
        return classifier.tokenizer.split([text]).words

    word_lists = [words_of(example.text) for example in ner_app.read("sentiment", path).examples]
    usable = [
        words
        for words in word_lists
        if len(words) >= FEWEST_WORDS and words_of(" ".join(words)) == words
    ]
    return random.Random(0).sample(usable, SENTENCES)


def main(corpora):
    classifier = ner_app.load(MODEL)
    sentences = sample(classifier, Path(corpora, "sst2/test.txt"))
    rows = []
    for title, method in METHODS.items():
        curves = [after_deleting(classifier, words, method) for words in sentences]
        rows.append([title, *100 * np.mean(curves, axis=0)])
    columns = ["Words ranked by", *(f"{share:.0%} deleted" for share in DELETED_SHARES)]
    results.record("explanation", columns, rows, models=[MODEL])


if __name__ == "__main__":
    main(*sys.argv[1:])
