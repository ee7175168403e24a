"""The shipped classifier by domain, beside its last release, DistilBERT and VADER.

    python benchmarks/shipped_sentiment.py CORPORA_FOLDER

DistilBERT is slow, so it reads only SST-2 and a sample of the other short texts. Its answers are
kept in runs/teacher-cache for the next run.
"""

import random
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np
import results
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

import ner_app
from ner_app.distillation.passages import Passage
from ner_app.distillation.teachers import open_teacher
from ner_app.system import shipped_models
from ner_app.tasks import get_task

sys.path.insert(0, str(results.ROOT))
from recipes import teaching
from recipes.en_sentiment import corpora as sources
from recipes.en_sentiment.corpora import LABELS

MODEL = "en-sentiment"
LAST_RELEASE = shipped_models() / "earlier/en-sentiment-2"
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
NEGATIVE, NEUTRAL, POSITIVE = range(3)
SAMPLED_FROM_EACH_SET = 100
# VADER's authors call a text neutral if its compound score is nearer to 0 than this.
VADER_THRESHOLD = 0.05


def three_class_sets(corpora):
    return {
        "Tweets": sources.tweets(corpora, "test"),
        "Business headlines": sources.headlines(corpora, "test"),
        "DynaSent round 1": sources.dynasent(corpora, 1, "test"),
        "DynaSent round 2": sources.dynasent(corpora, 2, "test"),
        "CEBaB": sources.restaurant_reviews(corpora, "test"),
        "GoEmotions": sources.comments(corpora, "test"),
    }


def our_scores(classifier, texts):
    """Return `[texts, classes]`. For every system, the class with the highest score wins."""
    logits, _ = classifier.logits(texts)
    return logits


def vader_scores(texts):
    analyser = SentimentIntensityAnalyzer()
    compounds = [analyser.polarity_scores(text)["compound"] for text in texts]
    return np.array([[-compound, VADER_THRESHOLD, compound] for compound in compounds])


@cache
def distilbert():
    return open_teacher(get_task("sentiment"), DISTILBERT, load=None)


def distilbert_scores(texts):
    def classify(batch):
        return distilbert()([Passage(0, text, []) for text in batch]).tolist()

    answers = teaching.answers("distilbert-as-peer", classify, texts, teaching.SCRATCH)
    return np.array([[negative, 0, positive] for negative, positive in answers])


def classes_of(examples):
    return np.array([LABELS.index(example.label) for example in examples])


def polarity_accuracy(scores, classes):
    """Score the positive and negative texts, by the likelier of the two. A tie is negative."""
    is_right = (scores[:, POSITIVE] > scores[:, NEGATIVE]) == (classes == POSITIVE)
    return 100 * is_right[classes != NEUTRAL].mean()


def mean_recall(scores, classes):
    predicted = scores.argmax(axis=1)
    recalls = [(predicted[classes == number] == number).mean() for number in range(len(LABELS))]
    return 100 * np.mean(recalls)


def opinions_called_neutral(scores, classes):
    return 100 * (scores[classes != NEUTRAL].argmax(axis=1) == NEUTRAL).mean()


def main(corpora):
    corpora = Path(corpora)
    systems = {
        "This model": partial(our_scores, ner_app.load(MODEL)),
        "Last release": partial(our_scores, ner_app.load(LAST_RELEASE)),
        "VADER": vader_scores,
    }
    three_class = three_class_sets(corpora)
    sample = []
    for examples in three_class.values():
        opinions = [example for example in examples if example.label != "neutral"]
        sample += random.Random(0).sample(opinions, SAMPLED_FROM_EACH_SET)
    films = sources.labelled(corpora / "imdb/test.jsonl.gz", label_map="neg=negative,pos=positive")
    for_distilbert = {
        "SST-2": sources.labelled(corpora / "sst2/test.txt", labels="negative,positive"),
        "A sample of the six sets below": sample,
    }
    test_sets = for_distilbert | three_class | {"IMDB, every 49th review": films[::49]}

    polarity_rows = []
    recall_rows = []
    for name, examples in test_sets.items():
        texts = [example.text for example in examples]
        classes = classes_of(examples)
        by_system = [system(texts) for system in systems.values()]
        accuracies = [polarity_accuracy(scores, classes) for scores in by_system]
        peer = None
        if name in for_distilbert:
            peer = polarity_accuracy(distilbert_scores(texts), classes)
        polarity_rows.append([name, *accuracies, peer, (classes != NEUTRAL).sum()])
        if name in three_class:
            recalls = [mean_recall(scores, classes) for scores in by_system]
            missed = [opinions_called_neutral(scores, classes) for scores in by_system[:2]]
            recall_rows.append([name, *recalls, *missed, len(texts)])

    columns = ["Test set", *systems, "DistilBERT", "Texts"]
    results.record(MODEL, columns, polarity_rows, models=[MODEL])
    columns = [
        "Test set",
        *systems,
        "Opinions called neutral, %",
        "By the last release, %",
        "Texts",
    ]
    results.record(f"{MODEL}-recall", columns, recall_rows, models=[MODEL])


if __name__ == "__main__":
    main(*sys.argv[1:])
