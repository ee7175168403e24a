"""Unlabelled sentences from the corpora whose text may go into a shipped model."""

import csv
import gzip
import re
from collections import Counter
from functools import cache

from ner_app import read
from ner_app.distillation.passages import text_key
from ner_app.text.tokenizer import Tokenizer

TOKENIZER = Tokenizer.build()
_SHARED_RUN = 8  # words in a row that show two texts to be versions of one article
_WORD = re.compile(r"\w+")


def words_of(text, tokenizer=TOKENIZER):
    return tokenizer.split([text]).words


def sentences_of(text):
    return [text[run[0][0] : run[-1][1]] for run in TOKENIZER.sentences(text)]


def shuffled(texts):
    """Without repeats. Sorting by hash keeps the order, and so the cache, when a few change."""
    return sorted(dict.fromkeys(texts), key=text_key)


def up_to(most_words, texts):
    chosen, total = [], 0
    for text in texts:
        if total >= most_words:
            break
        chosen.append(text)
        total += text.count(" ") + 1
    return chosen


def detokenised(text):
    """As it was typed, more or less, before a corpus put spaces around its punctuation."""
    text = re.sub(r'" (.*?) "', r'"\1"', text)
    text = re.sub(r" (?=[.,;:!?%)]|['’](s|re|ve|ll|d|m)?( |$)|n't)", "", text)
    return re.sub(r"(?<=[($@#]) ", "", text)


@cache
def news(corpora):
    examples = read("ner", corpora / "gmb/train.csv.gz").examples
    return shuffled(detokenised(example.text) for example in examples)


def web(corpora):
    """Each sentence of EWT's training set, after its genre."""
    content = (corpora / "uner_en_ewt/train.iob2").read_text(encoding="utf-8")
    return re.findall(r"# sent_id = (\w+).*\n# text = (.*)", content)


class Wikigold:
    """Tells WikiGold's articles, which are a test set, from others."""

    def __init__(self, corpora):
        self._runs, openings = set(), {}
        for example in read("ner", corpora / "wikigold/train.txt").examples:
            self._runs |= _runs(example.text)
            if example.spans:
                start, end, _ = example.spans[0]
                openings.setdefault(example.document, _letters(example.text[start:end]))
        self._subjects = set(openings.values())

    def has(self, title, text):
        same_subject = _letters(title.partition(" (")[0]) in self._subjects
        return same_subject or not self._runs.isdisjoint(_runs(text))


def _letters(text):
    return "".join(filter(str.isalnum, text.lower()))


def _runs(text):
    spelt = list(filter(str.isalpha, _WORD.findall(text.lower())))
    return set(zip(*(spelt[first:] for first in range(_SHARED_RUN)), strict=False))


@cache
def wikipedia(corpora):
    """Every sentence outside WikiGold's articles, shuffled."""
    folder, held_out, sentences = corpora / "wikipedia_en", Wikigold(corpora), []
    with (folder / "articles.tsv").open(encoding="utf-8") as rows:
        rows = csv.reader(rows, delimiter="\t", quoting=csv.QUOTE_NONE)
        titles = [row[1] for row in rows if row[0].isdigit()]
    articles = gzip.decompress((folder / "train.txt.gz").read_bytes()).decode().strip()
    for title, article in zip(titles, articles.split("\n\n"), strict=True):
        if not held_out.has(title, article):
            own = sentences_of(article.replace("\n", "\n\n"))
            sentences += [text for text in own if 4 <= text.count(" ") < 40]
    return shuffled(sentences)


def rich_in_names(sentences, words_per_name):
    """A teacher is slow, so a sentence must pay for its length in capitalised words still rare."""
    seen = Counter()
    for text in sentences:
        words = _WORD.findall(text)
        capitalised = {word for word in words[1:] if word[0].isupper()}
        if sum(seen[word] < 3 for word in capitalised) * words_per_name >= len(words):
            seen.update(capitalised)
            yield text
